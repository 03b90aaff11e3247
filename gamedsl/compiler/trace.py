"""Traces a function once, in float64, and reads the equations of a jaxpr that hold other jaxprs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

Equation = Any  # a JaxprEqn, all of whose values are arrays

USUAL_TURNS = 30  # of a loop whose length is not known
_CALLS = {"jit", "closed_call", "core_call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}


def float64() -> AbstractContextManager:
    """A scope in which JAX computes in double precision. Outside it, JAX's settings stay as the user left them."""
    return jax.enable_x64(True)


@dataclass(frozen=True)
class Traced:
    jaxpr: Any  # closed, over the leaves of the arguments
    tree: Any  # of the result
    largest: int  # scalars in its largest array
    work: int  # roughly, scalar operations in one call
    equations: int


def trace(function: Callable, *examples: Any) -> Traced:
    with float64():
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*examples)
    return Traced(jaxpr, jax.tree.structure(result), *_measure(jaxpr.jaxpr))


def callee(eqn: Equation, operands: list) -> tuple[Any, list] | None:
    """The jaxpr that gives the equation's value, if one does, and the operands that it takes."""
    if eqn.primitive.name in _CALLS:
        return eqn.params["jaxpr" if "jaxpr" in eqn.params else "call_jaxpr"], operands
    if eqn.primitive.name == "custom_linear_solve":
        lengths = eqn.params["const_lengths"]
        captured = operands[lengths.matvec + lengths.vecmat :][: lengths.solve]
        return eqn.params["jaxprs"].solve, captured + operands[sum(lengths) :]
    if eqn.primitive.name == "call_hi_primitive":
        expanded = partial(eqn.primitive.to_lojax, **eqn.params)
        return trace(
            expanded, *(jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype) for var in eqn.invars)
        ).jaxpr, operands
    return None


def is_gaussian(eqn: Equation) -> bool:
    """Whether this is exp(−x²) from the derivative of erf, which JAX 0.12 writes in terms of a float's bits."""
    body = eqn.params.get("call_jaxpr")
    return body is not None and getattr(body, "jaxpr", body).debug_info.func_name == "exp_neg_sq"


def scan_operands(eqn: Equation, operands: list) -> tuple[list, list, list]:
    """Those captured, those carried, and those scanned over, which alone have one more axis than in the body."""
    body = eqn.params["jaxpr"]
    whole = sum(outer.aval.ndim == inner.ndim for outer, inner in zip(eqn.invars, body.in_avals, strict=True))
    carried = sum(outer.aval.ndim == inner.ndim for outer, inner in zip(eqn.outvars, body.out_avals, strict=True))
    return operands[: whole - carried], operands[whole - carried : whole], operands[whole:]


def _measure(jaxpr: Any) -> tuple[int, int, int]:
    largest, work, equations = max(map(_size, jaxpr.constvars), default=0), 0, len(jaxpr.eqns)
    for eqn in jaxpr.eqns:
        size = max(map(_size, eqn.outvars), default=0)
        largest, work = max(largest, size), work + size
        if eqn.primitive.name == "dot_general":
            (summed, _), _ = eqn.params["dimension_numbers"]
            work += size * prod(eqn.invars[0].aval.shape[axis] for axis in summed) // 8
        for inner in jaxprs_in_params(eqn.params):
            inner_largest, inner_work, inner_equations = _measure(inner)
            equations += inner_equations
            turns = USUAL_TURNS if eqn.primitive.name == "while" else eqn.params.get("length", 1)
            largest, work = max(largest, inner_largest), work + inner_work * turns
    return largest, work, equations


def _size(var: Any) -> int:
    return prod(getattr(var.aval, "shape", ()))

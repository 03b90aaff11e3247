"""Traces a function once, in float64, for whichever form is then made of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params


def float64() -> AbstractContextManager:
    """A scope in which JAX computes in double precision. Outside it, JAX's settings stay as the user left them."""
    return jax.enable_x64(True)


@dataclass(frozen=True)
class Traced:
    jaxpr: Any  # closed, over the leaves of the arguments
    tree: Any  # of the result
    largest: int  # scalars in its largest array
    work: int  # roughly, scalar operations in one call


def trace(function: Callable, *examples: Any) -> Traced:
    with float64():
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*examples)
    return Traced(jaxpr, jax.tree.structure(result), *_measure(jaxpr.jaxpr))


def _measure(jaxpr: Any) -> tuple[int, int]:
    largest, work = max(map(_size, jaxpr.constvars), default=0), 0
    for eqn in jaxpr.eqns:
        size = max(map(_size, eqn.outvars), default=0)
        largest, work = max(largest, size), work + size
        if eqn.primitive.name == "dot_general":
            (summed, _), _ = eqn.params["dimension_numbers"]
            work += size * prod(eqn.invars[0].aval.shape[axis] for axis in summed) // 8
        for inner in jaxprs_in_params(eqn.params):
            inner_largest, inner_work = _measure(inner)
            largest, work = max(largest, inner_largest), work + inner_work * eqn.params.get("length", 1)
    return largest, work


def _size(var: Any) -> int:
    return prod(getattr(var.aval, "shape", ()))

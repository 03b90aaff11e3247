"""Turns a JAX function into a tape, by running its jaxpr on arrays of scalar nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.extend.core import Literal

from gamedsl.compiler import indexing, primitives
from gamedsl.compiler.elimination import cofactors, gauss_jordan
from gamedsl.compiler.graph import Graph
from gamedsl.compiler.tape import NotScalar, Tape, TooLarge, Unsupported
from gamedsl.compiler.trace import Equation, Traced, callee, is_gaussian, scan_operands, trace

__all__ = ["NotScalar", "TooLarge", "Unsupported", "unroll", "unroll_traced"]

BUDGET = 5_000
SLACK = 6  # about this many nodes are made, and more visited, for each one that the outputs need
LONGEST_LOOP = 40

Arrays = list[np.ndarray]
_RULES = primitives.RULES | indexing.RULES


def unroll(function: Callable, *examples: Any, pivot: bool = True, budget: int = BUDGET) -> Tape:
    """The tape of `function` for arguments shaped like the examples, in at most `budget` instructions.

    Without `pivot`, matrices are inverted by cofactors, with no branch. Raises `NotScalar` if there is no such tape.
    """
    return unroll_traced(trace(function, *examples), pivot=pivot, budget=budget)


def unroll_traced(traced: Traced, *, pivot: bool = True, budget: int = BUDGET) -> Tape:
    given, results = traced.jaxpr.in_avals, traced.jaxpr.out_avals
    sizes = [aval.size for aval in given]
    if max(sum(sizes), sum(aval.size for aval in results)) > budget or traced.largest > SLACK * budget:
        raise TooLarge(f"arrays of more than {budget} scalars")
    _check_types(given)
    graph = Graph(sum(sizes), SLACK * budget)
    parts = np.split(np.array(graph.inputs, object), np.cumsum(sizes, dtype=int))
    inputs = [part.reshape(aval.shape) for part, aval in zip(parts, given, strict=False)]
    outputs = _Interpreter(graph, pivot, allowance=5 * SLACK * budget).run(traced.jaxpr, inputs)
    instructions, positions = graph.finish([node for output in outputs for node in output.flat])
    if len(instructions) > budget:
        raise TooLarge(f"more than {budget} scalar operations")
    shapes, dtypes = tuple(aval.shape for aval in results), tuple(np.dtype(aval.dtype) for aval in results)
    return Tape(sum(sizes), instructions, positions, shapes, dtypes, traced.tree)


def _check_types(avals: Sequence[Any]) -> None:
    # Short floats round, and 64-bit seeds do not fit in a float.
    for aval in avals:
        if str(getattr(aval, "dtype", aval)) not in ("float64", "int64", "int32", "uint32", "int8", "bool"):
            raise Unsupported(f"values of type {aval}")


def _needed(jaxpr: Any) -> list[Equation]:
    if jaxpr.effects:
        raise Unsupported("side effects")
    live, needed = {id(var) for var in jaxpr.outvars}, []
    for eqn in reversed(jaxpr.eqns):
        if any(id(var) in live for var in eqn.outvars):
            live.update(map(id, eqn.invars))
            needed.append(eqn)
    return needed[::-1]


@dataclass
class _Interpreter:
    graph: Graph
    pivot: bool
    allowance: int

    def run(self, closed: Any, inputs: Arrays) -> Arrays:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, inputs, strict=True))
        captured = dict(zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True))

        def read(var: Any) -> np.ndarray:
            if isinstance(var, Literal) or var not in values:
                _check_types([var.aval])
                return primitives.constants(self.graph, var.val if isinstance(var, Literal) else captured[var])
            return values[var]

        for eqn in _needed(jaxpr):
            avals = [var.aval for var in eqn.outvars]
            _check_types(avals)
            self.allowance -= sum(aval.size for aval in avals)
            if self.allowance < 0:
                raise TooLarge("too many scalars")
            results = self.apply(eqn, [read(var) for var in eqn.invars])
            for var, result in zip(eqn.outvars, results if eqn.primitive.multiple_results else [results], strict=True):
                values[var] = np.asarray(result, object).reshape(var.aval.shape)
        return [read(var) for var in jaxpr.outvars]

    def apply(self, eqn: Equation, operands: Arrays) -> Any:
        name, params = eqn.primitive.name, eqn.params
        if name in _RULES:
            return _RULES[name](self.graph, eqn, *operands)
        if is_gaussian(eqn):
            return [self.graph.lift(lambda x: self.graph.apply("exp", -(x * x)), *operands)]
        if call := callee(eqn, operands):
            return self.run(*call)
        match name:
            case "inverse" | "determinant":
                eliminate = gauss_jordan if self.pivot else cofactors
                matrices = operands[0].reshape(-1, *operands[0].shape[-2:])
                return [eliminate(self.graph, matrix)[name == "determinant"] for matrix in matrices]
            case "cond":
                return self.cond(params["branches"], operands[0], operands[1:])
            case "scan":
                return self.scan(eqn, operands)
        raise Unsupported(f"the primitive {name}")

    def cond(self, branches: Sequence[Any], index: np.ndarray, operands: Arrays) -> Arrays:
        if (known := index.item().exact) is not None:
            return self.run(branches[int(known)], operands)
        results = [self.run(branch, operands) for branch in branches]
        return [primitives.choose(self.graph, index, *cases) for cases in zip(*results, strict=True)]

    def scan(self, eqn: Equation, operands: Arrays) -> Arrays:
        body, length = eqn.params["jaxpr"], eqn.params["length"]
        if length > LONGEST_LOOP:
            raise TooLarge(f"a loop of more than {LONGEST_LOOP} turns")
        captured, carry, scanned = scan_operands(eqn, operands)
        carried = len(carry)
        stacks = [np.empty(var.aval.shape, object) for var in eqn.outvars[carried:]]
        for turn in range(length)[:: -1 if eqn.params["reverse"] else 1]:
            results = self.run(body, captured + carry + [rows[turn, ...] for rows in scanned])
            carry = results[:carried]
            for stack, result in zip(stacks, results[carried:], strict=True):
                stack[turn, ...] = result
        return carry + stacks

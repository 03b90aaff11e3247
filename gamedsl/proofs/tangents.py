"""Derivatives of terms as terms, in forward mode. A seed with a free index gives a whole Jacobian at once."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce

from gamedsl.model.terms import (
    ELEMENTWISE,
    ONE,
    PI,
    ZERO,
    Term,
    broadcast,
    deep_recursion,
    leaf,
    make,
    number,
    table,
    unnamed,
    walk,
)
from gamedsl.proofs.ranges import TAPE_NAMES, OutOfReach
from gamedsl.proofs.slopes import SLOPES

# Operations that only move or add up the entries of their first argument.
LINEAR = frozenset({"named", "fixed", "neg", "sum", "cumsum", "take", "table", "reshape", "broadcast", "transpose"})

Seeds = Mapping[Term, Term | None]


def tangent(root: Term, seeds: Seeds) -> Term | None:
    """How fast the term changes when each seeded part changes at its given rate. None stands for exactly zero."""
    kinds = frozenset().union(*(seed.symbols for seed in seeds))
    done: dict[Term, Term | None] = dict(seeds)

    def visit(term: Term) -> Term | None:
        if term not in done:
            rates = [visit(arg) for arg in term.args] if not kinds.isdisjoint(term.symbols) else []
            rate = _rate(term, rates) if any(rate is not None for rate in rates) else None
            done[term] = None if rate is None else broadcast(rate, term.shape)
        return done[term]

    with deep_recursion():
        return visit(root)


def _sum(*parts: Term | None) -> Term | None:
    present = [part for part in parts if part is not None]
    return reduce(Term.__add__, present) if present else None


def _times(factor: Term, rate: Term | None) -> Term | None:
    return None if rate is None else factor if rate == ONE else rate if factor == ONE else factor * rate


def _apply(name: str, x: Term) -> Term:
    return make("sigmoid" if name == "logistic" else name, x)


def _rate(term: Term, rates: list[Term | None]) -> Term | None:
    args, first = term.args, rates[0]
    filled = [broadcast(ZERO, arg.shape) if rate is None else rate for arg, rate in zip(args, rates, strict=True)]
    if (name := TAPE_NAMES.get(term.op, term.op)) in SLOPES:
        return _times(SLOPES[name](args[0], term, _apply, lambda x: PI if x == math.pi else number(x)), first)
    match term.op:
        case "named" | "fixed":
            return first
        case "sum" if term.detail == (0,) and (product := _as_product(filled[0])) is not None:
            return product
        case op if op in LINEAR and all(rate is None for rate in rates[1:]):
            return make(op, filled[0], *args[1:], detail=term.detail)
        case "add":
            return _sum(*rates)
        case "sub":
            return _sum(first, None if rates[1] is None else -rates[1])
        case "mul":
            return _sum(_times(args[1], first), _times(args[0], rates[1]))
        case "div":
            return _sum(_times(ONE / args[1], first), _times(-args[0] / make("pow", args[1], number(2)), rates[1]))
        case "pow" if rates[1] is None:
            return _times(_power_slope(*args), first)
        case "pow" if first is None:
            return _times(term * make("log", args[0]), rates[1])
        case "where" if first is None:
            return make("where", args[0], *filled[1:])
        case "concat":
            return make("concat", *filled)
        case "matmul":
            left = None if first is None else make("matmul", first, args[1])
            return _sum(left, None if rates[1] is None else make("matmul", args[0], rates[1]))
    raise OutOfReach


def _power_slope(base: Term, exponent: Term) -> Term:
    if not isinstance(value := unnamed(exponent).detail, Fraction):
        return exponent * make("pow", base, exponent - ONE)
    return number(value) * (ONE if value in (0, 1) else base if value == 2 else make("pow", base, number(value - 1)))


def _as_product(array: Term) -> Term | None:
    """Σ_j a_ij b_jk as a matrix product, which needs no table over all three indices."""
    if array.op == "mul" and len(array.shape) == 1 and array.args[0].shape == array.args[1].shape:
        return make("matmul", *array.args) if array.args[0].free != array.args[1].free else None
    if array.op != "table" or array.args[0].op != "mul":
        return None
    left, right = sorted(array.args[0].args, key=lambda factor: len(factor.shape))
    if left.shape or left.free == right.free:
        return None
    return make("matmul", table(left, array.detail), table(right, array.detail))


def undeviated(root: Term) -> Term:
    """The term when nobody deviates: `own` is the action again, and what a deviation added cancels."""
    done: dict[Term, Term] = {}
    for term in walk(root):
        args = [done[arg] for arg in term.args]
        if term.op == "own":
            done[term] = leaf("action", term.detail, term.shape)
        elif args == list(term.args):
            done[term] = term
        elif term.op == "sub" and args[0] == args[1]:
            done[term] = broadcast(ZERO, term.shape)
        elif (term.op == "where" and args[1] == args[2]) or (term.op == "add" and _is_zero(args[1])):
            done[term] = broadcast(args[term.op == "where"], term.shape)
        else:
            done[term] = term.with_args(args)
    return done[root]


def _is_zero(term: Term) -> bool:
    return _is_zero(term.args[0]) if term.op in ("broadcast", "sum") else term == ZERO


def degrees(root: Term, moves: Callable[[Term], bool]) -> dict[Term, float]:
    """Each part's degree as a polynomial in the leaves that move; infinite if it is none."""
    found: dict[Term, float] = {}
    for term in walk(root):
        inner = [found[arg] for arg in term.args]
        found[term] = _degree(term, inner) if any(inner) else float(not term.args and moves(term))
    return found


def _degree(term: Term, inner: list[float]) -> float:
    if term.op in ("add", "sub", "concat") or (term.op == "where" and not inner[0]):
        return max(inner)
    if term.op in ("mul", "matmul"):
        return sum(inner)
    if (term.op in LINEAR or term.op == "div") and not any(inner[1:]):
        return inner[0]
    if term.op == "prod":
        return inner[0] * (term.args[0].size // max(term.size, 1))
    if term.op == "pow" and isinstance(power := unnamed(term.args[1]).detail, Fraction) and power.denominator == 1:
        return inner[0] * int(power) if power > 0 else math.inf
    return math.inf


def is_entrywise(array: Term, action: Term) -> bool:
    """Whether each entry of the array depends on the action through the entry in the same place alone."""
    parts = [part for part in walk(array) if part != action and not part.is_known]
    return all(part.op in ELEMENTWISE | {"named", "fixed"} and part.shape == action.shape for part in parts)

"""Moves scalar factors out of large matrix products, so that XLA sees when two products are the same.

Differentiating f and −f gives A·v and A·(−v). Written as A·v and −(A·v), they cost one pass over A rather than two.
Each is also spelt as A·v or v·A, the two forms for which XLA has a fast loop.
"""

from typing import Any

from jax import Array, lax
from jax.extend.core import Literal

from gamedsl.compiler.trace import Equation

LARGE_MATRIX = 10_000  # entries


def evaluate(closed: Any, *args: Array) -> list[Array]:
    """The value of a closed jaxpr."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))
    factored: dict[int, tuple[Any, Array]] = {}  # by the id of a variable: the scalar and the array that make it

    def read(var: Any) -> Array:
        return var.val if isinstance(var, Literal) else values[var]

    def parts(var: Any) -> tuple[Any, Array]:
        return factored.get(id(var), (1, read(var)))

    for eqn in jaxpr.eqns:
        operands, result = list(map(read, eqn.invars)), eqn.outvars[0] if eqn.outvars else None
        if _is_large_product(eqn):
            (a, left), (b, right) = map(parts, eqn.invars)
            factored[id(result)] = a * b, _product(eqn, left, right)
            values[result] = a * b * factored[id(result)][1]
            continue
        values.update(zip(eqn.outvars, _apply(eqn, operands), strict=True))
        if (scaled := _scaled_operand(eqn)) is not None:
            scalar, array = parts(eqn.invars[scaled])
            factored[id(result)] = -scalar if eqn.primitive is lax.neg_p else scalar * operands[1 - scaled], array
    return list(map(read, jaxpr.outvars))


def has_large_product(closed: Any) -> bool:
    return any(map(_is_large_product, closed.jaxpr.eqns))


def _apply(eqn: Equation, operands: list[Array]) -> list[Array]:
    with eqn.ctx.manager:
        results = eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params))
    return results if eqn.primitive.multiple_results else [results]


def _product(eqn: Equation, left: Array, right: Array) -> Array:
    (contracted, batched), ranks = eqn.params["dimension_numbers"], (left.ndim, right.ndim)
    if sorted(ranks) != [1, 2] or batched[0]:
        return _apply(eqn, [left, right])[0]
    matrix, vector, (axis,) = (left, right, contracted[0]) if left.ndim == 2 else (right, left, contracted[1])
    return matrix @ vector if axis else vector @ matrix


def _is_large_product(eqn: Equation) -> bool:
    return eqn.primitive is lax.dot_general_p and any(var.aval.size >= LARGE_MATRIX for var in eqn.invars)


def _scaled_operand(eqn: Equation) -> int | None:
    """Which operand the result is a scalar multiple of, if it is a vector and one of them is."""
    if eqn.primitive not in (lax.neg_p, lax.mul_p, lax.dot_general_p) or eqn.outvars[0].aval.dtype != float:
        return None
    ranks = [var.aval.ndim for var in eqn.invars]
    return ranks.index(1) if sorted(ranks) in ([1], [0, 1]) else None

"""Operations on terms, with their shapes checked and their faults placed."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from gamedsl import limits
from gamedsl.language.context import described
from gamedsl.language.syntax import Node
from gamedsl.model.terms import Shape, Term, broadcast, data, make, number, reshape

EXACT: dict[str, Callable[..., Fraction]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
LONGEST_CHAIN = 32
BITS = math.ceil(limits.DIGITS * math.log2(10))


def literal(node: Node) -> Term:
    digits, _, exponent = node.text.lower().partition("e")
    if len(digits) > limits.DIGITS:
        raise node.error(f"this number has more than {limits.DIGITS} digits", "Round it: results carry 16.")
    nearest = float(node.text)
    if math.isinf(nearest) or (nearest == 0 and digits.strip("0.")):
        raise node.error("this number is out of range", "Numbers lie between 1e-308 and 1e308 in size. Rescale it.")
    return number(
        Fraction(f"{digits}e{exponent.lstrip('+').lstrip('0') or 0}") if nearest and len(exponent) < 9 else nearest
    )


def common_shape(node: Node, terms: Sequence[Term]) -> Shape:
    try:
        return np.broadcast_shapes(*{term.shape for term in terms})
    except ValueError:
        kinds = " and ".join(dict.fromkeys(described(term.shape) for term in terms if term.shape))
        raise node.error(
            f"cannot combine {kinds}", "Entries are paired one to one; `@` is the matrix product."
        ) from None


def elementwise(node: Node, op: str, *terms: Term) -> Term:
    common_shape(node, terms)
    exact = _exactly(op, [term.detail for term in terms]) if all(term.op == "number" for term in terms) else None
    return make(op, *terms) if exact is None else number(exact)


def _exactly(op: str, values: list[Fraction]) -> Fraction | None:
    """The result in fractions, where it is one of modest length. So 0.1 + 0.2 == 0.3, and 1/3 is a third."""
    if not all(isinstance(value, Fraction) for value in values):
        return None
    if op in EXACT and (op != "div" or values[1]):
        result = EXACT[op](*values)
    elif op == "pow" and values[0] and values[1].denominator == 1 and abs(values[1]) * _bits(values[0]) <= BITS:
        result = values[0] ** int(values[1])
    else:
        return None
    return result if _bits(result) <= BITS and abs(result) < 1e308 else None


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def chain(node: Node, first: Term, rest: Sequence[tuple[str, Term]]) -> Term:
    """A run of operators, from the left. A very long sum is taken in halves, which keeps the term shallow."""
    if len(rest) > LONGEST_CHAIN and rest[0][0] in ("add", "sub"):
        half = len(rest) // 2
        op, term = rest[half]
        later = chain(node, term if op == "add" else -term, rest[half + 1 :])
        return elementwise(node, "add", chain(node, first, rest[:half]), later)
    for op, term in rest:
        first = matmul(node, first, term) if op == "matmul" else elementwise(node, op, first, term)
    return first


def matmul(node: Node, left: Term, right: Term) -> Term:
    if not left.shape or not right.shape:
        raise node.error("a matrix product needs vectors or matrices, but one side is a scalar", "Use `*`.")
    if left.shape[-1] != right.shape[0] or max(len(left.shape), len(right.shape)) > 2:
        message = f"cannot multiply {described(left.shape)} by {described(right.shape)}"
        raise node.error(message, "The last length on the left must be the first on the right; ' transposes.")
    return make("matmul", left, right)


def stacked(node: Node, rows: Sequence[Term]) -> Term:
    if all(_is_plain_data(row) for row in rows) and len({row.shape for row in rows}) <= 1:
        return data([np.asarray(row.detail, float) for row in rows])
    shapes = list(dict.fromkeys(row.shape for row in rows))
    if len(shapes) > 1:
        message = (
            f"the entries of an array must be alike, but here are {described(shapes[0])} and {described(shapes[1])}"
        )
        raise node.error(message, "Give every row the same length, or join pieces end to end with concat(a, b).")
    return make("concat", *[reshape(row, (1, *row.shape)) for row in rows])


def _is_plain_data(term: Term) -> bool:
    return term.op == "data" or (term.op == "number" and number(float(term.detail)) == term)


def fitted(node: Node, term: Term, shape: Shape, what: str) -> Term:
    """The term broadcast to a shape."""
    lengths = zip(reversed(term.shape), reversed(shape), strict=False)
    if len(term.shape) > len(shape) or any(given not in (1, wanted) for given, wanted in lengths):
        remedy = "Add its entries up with sum(…), or pick one with an index." if not shape else ""
        raise node.error(f"{what} must be {described(shape)}, but this is {described(term.shape)}", remedy)
    return broadcast(term, shape)

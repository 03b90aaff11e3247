"""Builds a tape from scalar arithmetic, sharing repeated work and folding constants as it goes.

Every rewrite is an identity of the real numbers, with one licence: zero times anything is zero (so 0/x and x − x are
too). Signs are moved outward, so that f and −f, the two costs of a zero-sum game, share every other node.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from gamedsl.compiler.tape import CONDITIONS, THREEFRY, Instruction, TooLarge

DECIMAL_DIGITS = 15  # every decimal this short survives the trip through a float
DYADIC_BITS = 24
FOLDED_BITS = 900  # keeps folding quick, and every folded constant within the range of a float

_ODD = {"sign", "erf", "sin", "tan", "atan", "sinh", "tanh"}
_EVEN = {"abs", "cos", "cosh"}
_AT_ZERO = dict.fromkeys([*_ODD, "sqrt", "expm1", "log1p"], Fraction(0))
_AT_ZERO |= {"exp": Fraction(1), "cos": Fraction(1), "cosh": Fraction(1), "logistic": Fraction(1, 2)}
_AT_ONE = {"log": 0, "sqrt": 1}
_RATIONAL: dict[str, Callable] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "abs", "lt", "le", "eq")},
    **{"max": max, "min": min, "floor": math.floor, "is_finite": lambda x: True, "sign": lambda x: (x > 0) - (x < 0)},
}


def meaning(number: float) -> Fraction | float:
    """The exact number that a float stands for: 0.1 is 1/10. A float that looks rounded, such as π, stays a float."""
    if not math.isfinite(number):
        return number
    if float(short := f"{number:.{DECIMAL_DIGITS}g}") == number:
        return Fraction(short)
    if (math.frexp(number)[0] * 2**DYADIC_BITS).is_integer() or (number.is_integer() and abs(number) <= 2**53):
        return Fraction(number)
    return number


class Node:
    """A real scalar of a graph. `exact` is its value if it is an exact constant; false and true are 0 and 1."""

    __slots__ = ("exact", "graph", "literal", "operands", "operation", "position")

    def __init__(self, graph: "Graph", operation: str, operands: tuple["Node", ...], literal: Any) -> None:
        self.graph, self.operation, self.operands, self.literal = graph, operation, operands, literal
        self.position = len(graph.nodes)
        self.exact: Any = None

    def __neg__(self) -> "Node":
        return self.graph.neg(self)

    def __add__(self, other: "Node") -> "Node":
        return self.graph.add(self, other)

    def __sub__(self, other: "Node") -> "Node":
        return self.graph.add(self, -other)

    def __mul__(self, other: "Node") -> "Node":
        return self.graph.mul(self, other)

    def __truediv__(self, other: "Node") -> "Node":
        return self.graph.div(self, other)

    def __and__(self, other: "Node") -> "Node":
        return self.graph.connect("and", self, other)

    def __or__(self, other: "Node") -> "Node":
        return self.graph.connect("or", self, other)

    def __invert__(self) -> "Node":
        return self.graph.invert(self)


def _unsigned(node: Node) -> tuple[Node, bool]:
    return (node.operands[0], True) if node.operation == "neg" else (node, False)


def _ordered(a: Node, b: Node) -> tuple[Node, Node]:
    return (a, b) if a.position <= b.position else (b, a)


class Graph:
    """The nodes made so far, each once, in an order in which they can be computed."""

    def __init__(self, inputs: int, budget: int) -> None:
        self.budget = budget
        self.nodes: dict[tuple, Node] = {}
        self.inputs = [self._node("input", literal=position) for position in range(inputs)]
        self.zero, self.one = self.constant(0), self.constant(1)

    def _node(self, operation: str, *operands: Node, literal: Any = None) -> Node:
        key = (operation, operands, literal, type(literal))
        if (node := self.nodes.get(key)) is None:
            if len(self.nodes) > self.budget:
                raise TooLarge(f"more than {self.budget} scalar operations")
            node = self.nodes[key] = Node(self, operation, operands, literal)
        return node

    def constant(self, value: Fraction | float) -> Node:
        """An int, bool or Fraction as itself, and a float as its `meaning`."""
        value = meaning(value) if isinstance(value, float) else Fraction(value)
        if value < 0:
            return -self.constant(-value)
        node = self._node("constant", literal=value)
        if isinstance(value, Fraction):
            node.exact = value
        return node

    def _folded(self, value: Fraction) -> Node | None:
        return self.constant(value) if max(abs(value.numerator), value.denominator) >> FOLDED_BITS == 0 else None

    def apply(self, operation: str, *operands: Node) -> Node:
        """Any function or comparison, folded if it is rational in exact constants."""
        if operation in _RATIONAL and all(operand.exact is not None for operand in operands):
            value = _RATIONAL[operation](*(operand.exact for operand in operands))
            return self._folded(value) or self._node(operation, *operands)
        if len(operands) == 2:
            return self._test(operation, *operands) if operation in CONDITIONS else self._node(operation, *operands)
        x, negated = _unsigned(operands[0])
        if x is self.zero and operation in _AT_ZERO:
            return self.constant(_AT_ZERO[operation])
        if operands[0] is self.one and operation in _AT_ONE:
            return self.constant(_AT_ONE[operation])
        if negated and operation in _ODD:
            return -self._node(operation, x)
        if operation in CONDITIONS:
            return self._test(operation, x)
        return self._node(operation, x if operation in _EVEN else operands[0])

    def _test(self, operation: str, *operands: Node) -> Node:
        """A condition as the real number 1 or 0, which `_truth` sees through. So every node that rules meet is real."""
        return self._node("select", self._node(operation, *operands), self.one, self.zero)

    def _truth(self, x: Node) -> Node:
        if x.operation == "select" and x.operands[1:] == (self.one, self.zero):
            return x.operands[0]
        if x.operation == "select" and x.operands[1:] == (self.zero, self.one):
            return self._node("not", x.operands[0])
        return self._node("lt", self.zero, x)

    def neg(self, x: Node) -> Node:
        if x.operation == "neg":
            return x.operands[0]
        if x.exact is None:
            return self._node("neg", x)
        if not x.exact:
            return x
        node = self._node("neg", x)
        node.exact = -x.exact
        return node

    def add(self, a: Node, b: Node) -> Node:
        if a is self.zero or b is self.zero:
            return b if a is self.zero else a
        (x, x_negated), (y, y_negated) = _unsigned(a), _unsigned(b)
        if x.position > y.position:
            x, x_negated, y, y_negated = y, y_negated, x, x_negated
        if x is y and x_negated != y_negated:
            return self.zero
        total = self.apply("add" if x_negated == y_negated else "sub", x, y)
        return -total if x_negated else total

    def mul(self, a: Node, b: Node) -> Node:
        if a is self.zero or b is self.zero:
            return self.zero
        (x, x_negated), (y, y_negated) = _unsigned(a), _unsigned(b)
        if x is self.one or y is self.one:
            product = y if x is self.one else x
        else:
            product = self.power(x, 2) if x is y else self.apply("mul", *_ordered(x, y))
        return product if x_negated == y_negated else -product

    def div(self, a: Node, b: Node) -> Node:
        (x, x_negated), (y, y_negated) = _unsigned(a), _unsigned(b)
        if y is self.one or (x is self.zero and y is not self.zero):
            quotient = x
        else:
            quotient = (self._folded(x.exact / y.exact) if x.exact and y.exact else None) or self._node("div", x, y)
        return quotient if x_negated == y_negated else -quotient

    def power(self, base: Node, exponent: int) -> Node:
        if exponent < 2:
            return self.one / self.power(base, -exponent) if exponent < 0 else base if exponent else self.one
        x, negated = _unsigned(base)
        folded = self._folded(x.exact**exponent) if x.exact is not None and exponent < FOLDED_BITS else None
        result = folded or self._node("power", x, literal=exponent)
        return -result if negated and exponent % 2 else result

    def pow(self, base: Node, exponent: Node) -> Node:
        if exponent.exact is not None and exponent.exact.denominator == 1 and abs(exponent.exact) < FOLDED_BITS:
            return self.power(base, int(exponent.exact))
        return self._node("pow", base, exponent)

    def extreme(self, operation: str, a: Node, b: Node) -> Node:
        """The `max` or `min`. An infinite bound, which most actions have, costs nothing."""
        for x, y in (a, b), (b, a):
            size, negated = _unsigned(y)
            if x is y or (size.literal == math.inf and negated == (operation == "max")):
                return x
        return self.apply(operation, *_ordered(a, b))

    def select(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        if condition.exact is not None or if_true is if_false:
            return if_true if condition.exact else if_false
        truth = self._truth(condition)
        if truth.operation == "not":
            truth, if_true, if_false = truth.operands[0], if_false, if_true
        if (if_false if if_true is self.zero else if_true).operation == "neg":
            return -self._node("select", truth, -if_true, -if_false)
        return self._node("select", truth, if_true, if_false)

    def connect(self, operation: str, a: Node, b: Node) -> Node:
        """`and` or `or`."""
        neutral = self.one if operation == "and" else self.zero
        for x, y in (a, b), (b, a):
            if y.exact is not None or x is y:
                return x if y is neutral else y
        return self._test(operation, *_ordered(self._truth(a), self._truth(b)))

    def invert(self, x: Node) -> Node:
        if x.exact is not None:
            return self.zero if x.exact else self.one
        return self.select(x, self.zero, self.one)

    def hashed(self, which: int, *words: Node) -> Node:
        return self._node(THREEFRY, *words, literal=which)

    def lift(self, function: Callable, *arrays: Any) -> np.ndarray:
        """A function of nodes, applied elementwise to arrays of them."""
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)

    def where(self, condition: Any, if_true: Any, if_false: Any) -> np.ndarray:
        return self.lift(self.select, condition, if_true, if_false)

    def finish(self, outputs: Sequence[Node]) -> tuple[tuple[Instruction, ...], tuple[int, ...]]:
        """The instructions that the outputs need, and the outputs' positions."""
        live = set(outputs)
        for node in reversed(self.nodes.values()):
            if node in live:
                live.update(node.operands)
        kept = [node for node in self.nodes.values() if node in live and node.operation != "input"]
        position = {node: index for index, node in enumerate(self.inputs + kept)}
        code = (Instruction(node.operation, tuple(position[x] for x in node.operands), node.literal) for node in kept)
        return tuple(code), tuple(position[node] for node in outputs)

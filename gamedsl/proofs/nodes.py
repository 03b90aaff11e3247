"""Calculus on the scalar nodes from which tapes are made."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial

from gamedsl.compiler.graph import Graph, Node, meaning
from gamedsl.compiler.tape import FUNCTIONS, Tape
from gamedsl.proofs.slopes import SLOPES

MOST_NODES = 40_000
LARGEST_DENOMINATOR = 10_000


def exactly(value: float) -> Fraction | float:
    """The number that a float stands for: a short decimal, a simple fraction such as 1/3, or else itself, rounded."""
    meant = meaning(float(value))
    if isinstance(meant, float) and abs(meant) < LARGEST_DENOMINATOR:
        simple = Fraction(meant).limit_denominator(LARGEST_DENOMINATOR)
        return simple if float(simple) == meant else meant
    return meant


def builders(graph: Graph) -> dict[str, Callable[..., Node]]:
    """The operations with which `Tape.evaluate` copies a tape into the graph."""
    return {
        **{name: partial(graph.apply, name) for name in (*FUNCTIONS, "softplus", "lt", "le", "eq", "is_finite")},
        **{name: partial(graph.extreme, name) for name in ("max", "min")},
        **{name: partial(graph.connect, name) for name in ("and", "or")},
        **{name: getattr(graph, name) for name in ("constant", "add", "mul", "div", "neg", "power", "pow", "select")},
        "sub": operator.sub,
        "not": graph.invert,
    }


def tape_of(graph: Graph, outputs: Sequence[Node]) -> Tape:
    instructions, positions = graph.finish(outputs)
    return Tape(len(graph.inputs), instructions, positions, (), (), None)


def substituted(graph: Graph, outputs: Sequence[Node], values: Mapping[Node, Node]) -> list[Node]:
    """The outputs with other nodes for some inputs."""
    return tape_of(graph, outputs).evaluate(builders(graph), [values.get(node, node) for node in graph.inputs])


def ancestors(outputs: Sequence[Node]) -> list[Node]:
    """Every node that the outputs need, operands first."""
    found, stack = set(outputs), list(outputs)
    while stack:
        fresh = [operand for operand in stack.pop().operands if operand not in found]
        found.update(fresh)
        stack += fresh
    return sorted(found, key=lambda node: node.position)


def jacobian(graph: Graph, outputs: Sequence[Node], variables: Iterable[Node]) -> list[list[Node]]:
    """Entry [i][j] is the derivative of output i in variable j. At a kink its enclosure holds both one-sided slopes."""
    order, columns = ancestors(outputs), []
    for variable in variables:
        rates = {variable: graph.one}
        for node in order:
            if any(operand in rates for operand in node.operands):
                rate = _rate(graph, node, [rates.get(operand, graph.zero) for operand in node.operands])
                if rate is not graph.zero:
                    rates[node] = rate
        columns.append([rates.get(output, graph.zero) for output in outputs])
    return [[column[k] for column in columns] for k in range(len(outputs))]


def _rate(graph: Graph, node: Node, rates: list[Node]) -> Node:
    (x, *others), dx, number = node.operands, rates[0], graph.constant
    if node.operation in SLOPES:
        return SLOPES[node.operation](x, node, graph.apply, number) * dx
    match node.operation:
        case "neg":
            return -dx
        case "add":
            return dx + rates[1]
        case "sub":
            return dx - rates[1]
        case "mul" if others[0].operation == "log" and others[0].operands == (x,):
            return (others[0] + graph.one) * dx  # an entropy: x·(1/x) would be undecided at 0
        case "mul":
            return dx * others[0] + x * rates[1]
        case "div":
            return dx / others[0] - x * rates[1] / graph.power(others[0], 2)
        case "power":
            return number(node.literal) * graph.power(x, node.literal - 1) * dx
        case "pow":
            along_base = others[0] * graph.pow(x, others[0] - graph.one) * dx
            return along_base + node * graph.apply("log", x) * rates[1]
        case "abs":
            return graph.apply("sign", x) * dx
        case "max":
            return graph.select(graph.apply("lt", x, others[0]), rates[1], dx)
        case "min":
            return graph.select(graph.apply("lt", x, others[0]), dx, rates[1])
        case "select":
            return graph.select(_as_real(graph, x), rates[1], rates[2])
    return graph.zero  # steps and truth values


def _as_real(graph: Graph, truth: Node) -> Node:
    """A graph's methods take a condition as the real number 1 or 0."""
    return graph.apply(truth.operation, *truth.operands)

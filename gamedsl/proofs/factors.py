"""Takes exponentials that multiply a whole condition out of it.

They are positive, so no sign changes. But far away they fade, and would hide the sign of all that they multiply.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gamedsl.compiler.graph import Graph, Node
from gamedsl.proofs.nodes import ancestors


class Factored(NamedTuple):
    """The product of `rest` and each exponential to its power."""

    powers: Mapping[Node, int]
    rest: Node


def without_exponentials(graph: Graph, outputs: Sequence[Node]) -> list[Node]:
    """For each output, a node with the same sign everywhere."""
    forms: dict[Node, Factored] = {}
    for node in ancestors(outputs):
        forms[node] = _factored(graph, node, [forms[operand] for operand in node.operands])
    return [forms[output].rest for output in outputs]


def _factored(graph: Graph, node: Node, parts: list[Factored]) -> Factored:
    if node.operation == "exp":
        return Factored({node: 1}, graph.one)
    if not any(part.powers for part in parts):
        return Factored({}, node)
    a, b = parts[0], parts[-1]
    match node.operation:
        case "neg":
            return Factored(a.powers, -a.rest)
        case "power":
            return Factored(_summed({}, a.powers, node.literal), graph.power(a.rest, node.literal))
        case "mul":
            return Factored(_summed(a.powers, b.powers, 1), a.rest * b.rest)
        case "div":
            return Factored(_summed(a.powers, b.powers, -1), a.rest / b.rest)
        case "add" | "sub" if common := _common(a.powers, b.powers):
            left, right = _divided(graph, a, common), _divided(graph, b, common)
            return Factored(common, left + right if node.operation == "add" else left - right)
    return Factored({}, node)


def _summed(first: Mapping[Node, int], second: Mapping[Node, int], times: int) -> dict[Node, int]:
    powers = {factor: first.get(factor, 0) + times * second.get(factor, 0) for factor in (*first, *second)}
    return {factor: power for factor, power in powers.items() if power}


def _common(first: Mapping[Node, int], second: Mapping[Node, int]) -> dict[Node, int]:
    shared = (factor for factor, power in first.items() if power * second.get(factor, 0) > 0)
    return {factor: min(first[factor], second[factor], key=abs) for factor in shared}


def _divided(graph: Graph, form: Factored, by: Mapping[Node, int]) -> Node:
    product = form.rest
    for factor, power in _summed(form.powers, by, -1).items():
        product = product * graph.power(factor, power)
    return product

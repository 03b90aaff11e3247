"""First-order conditions as tapes: F(w) = 0 in each unknown, or F points into the bound on which that unknown lies.

Multipliers are unbounded, so they are taken in Fritz John's form: the costs get the weight μ₀ = 1 − Σ μ − Σ ν², with μ
the multipliers of inequalities and ν those of equalities. All then lie in [−1, 1], and a point at which the
constraints' gradients are dependent, which may be an equilibrium without multipliers, shows up as a root with μ₀ = 0.
A simplex's multiplier stays out of μ₀: it is bounded by the rest of F.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamedsl.compiler.graph import Graph, Node
from gamedsl.compiler.tape import Tape
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.factors import without_exponentials
from gamedsl.proofs.interval import Interval, point
from gamedsl.proofs.nodes import MOST_NODES, ancestors, builders, jacobian, tape_of


@dataclass(frozen=True, eq=False)
class Conditions:
    graph: Graph  # its first inputs are the unknowns: the actions, and then the multipliers
    field: list[Node]  # F
    costs: list[Node]  # where these or the constraints jump or end, F says nothing
    lower: np.ndarray  # of the actions; infinite where no bound can be active
    upper: np.ndarray
    equalities: np.ndarray  # for each multiplier
    simplices: int  # their multipliers come first
    weight: Node  # μ₀
    units: np.ndarray  # a multiplier in the user's terms is unit·μ/μ₀

    @property
    def size(self) -> int:
        return len(self.field)

    @property
    def actions(self) -> int:
        return len(self.lower)

    @cached_property
    def values(self) -> Tape:
        """F, μ₀ and the costs."""
        return tape_of(self.graph, [*self.field, self.weight, *self.costs])

    @cached_property
    def residuals(self) -> Tape:
        return tape_of(self.graph, self.field)

    @cached_property
    def derivatives(self) -> list[Node]:
        return [node for row in jacobian(self.graph, self.field, self.graph.inputs[: self.size]) for node in row]

    @cached_property
    def pattern(self) -> np.ndarray:
        """The entries of the flattened Jacobian that are not always zero."""
        return np.flatnonzero([node is not self.graph.zero for node in self.derivatives])

    @cached_property
    def slopes(self) -> Tape:
        """F, and then those entries."""
        return tape_of(self.graph, [*self.field, *(self.derivatives[k] for k in self.pattern)])

    @property
    def is_linear(self) -> bool:
        return all(node.operation != "input" for node in ancestors(self.derivatives)) and not any(
            node.operation in ("select", "sign", "floor") for node in ancestors([*self.field, *self.costs])
        )

    def multipliers(self, roots: np.ndarray) -> np.ndarray:
        weights = enclose(self.values, point(roots)).lo[:, self.size]
        return roots[:, self.actions :] * self.units / weights[:, None]


def of_game(game: Expansion, region: Interval) -> Conditions:
    """The conditions of a Nash equilibrium, with the multipliers scaled to the costs' slopes in the region."""
    graph, model = game.graph, game.model
    units = _units(game, region) if len(game.prices) else np.ones(0)
    sizes = [price * price if equal else price for price, equal in zip(game.prices, game.equalities, strict=True)]
    weight = graph.one - sum(sizes[len(game.simplices) :], graph.zero)
    prices = [price * graph.constant(unit) for price, unit in zip(game.prices, units.tolist(), strict=True)]
    lower, upper = model.bounds()
    for entries in game.simplices:
        upper[entries] = np.inf
    field = [*without_exponentials(graph, game.field(prices, weight)), *(-gap for gap in game.gaps)]
    return Conditions(
        graph, field, game.resting_costs, lower, upper, game.equalities, len(game.simplices), weight, units
    )


def of_field(tape: Tape, constants: Sequence, lower: np.ndarray, upper: np.ndarray) -> Conditions:
    """The conditions for any field on a box, given as a tape of the actions followed by constants."""
    graph = Graph(len(lower), MOST_NODES)
    field = tape.evaluate(builders(graph), [*graph.inputs, *map(graph.constant, constants)])
    return Conditions(
        graph, without_exponentials(graph, field), [], lower, upper, np.zeros(0, bool), 0, graph.one, np.ones(0)
    )


def _units(game: Expansion, region: Interval) -> np.ndarray:
    """For each row, a power of two near the ratio of its players' slopes to its own."""
    graph, rows = game.graph, len(game.prices)
    gradient = game.field([graph.zero] * rows, graph.one)
    normals = [node for row in jacobian(graph, game.gaps, game.z) for node in row]
    samples = region.lo + (region.hi - region.lo) * np.random.default_rng(0).random((9, len(gradient)))
    sizes = enclose(tape_of(graph, [*gradient, *normals]), point(samples)).magnitude
    typical = np.median(np.nan_to_num(sizes, posinf=0), axis=0).reshape(1 + rows, -1)
    ratios = np.max(typical[0] * (typical[1:] > 0), axis=1) / typical[1:].max(axis=1)
    return np.where(np.isfinite(ratios) & (ratios > 0), 2.0 ** np.round(np.log2(ratios)), 1.0)

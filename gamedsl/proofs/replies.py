"""Branch and bound on one player's cost, the others held at each of some points: can any deviation gain?

A box is dropped once it is infeasible or a lower bound on it reaches the player's present cost. The bounds are the
cost's own enclosure, and three on the Lagrangian L, which is at most the cost on the feasible set: its enclosure, the
mean value form about Baumann's centre, and Taylor's formula about the point itself.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gamedsl.compiler.tape import Tape
from gamedsl.proofs import growth
from gamedsl.proofs.boxes import LEAST_WORK, OVERHEAD, Budget, split
from gamedsl.proofs.elementary import columns, enclose, power, side_by_side
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.growth import Tails
from gamedsl.proofs.interval import KINK, VOID, Interval, around, definiteness, joined, point, quietly, total
from gamedsl.proofs.nodes import ancestors, jacobian, tape_of
from gamedsl.proofs.ranges import OutOfReach
from gamedsl.proofs.region import reach, scales

BLUR = 1e-13  # a gain counts if it is more than moving every action by this much of its size could explain
NEAR_ZERO = 1e-3  # what counts as an action's size there, relative to its scale
CLEAR_GAIN = 1e3  # in those tolerances; a smaller gain leaves the verdict as it is, unproved
CLEAR_MOVE = 1e-5
FINEST = 1e-14
LEAST_PASSES = 4  # over a cost, for its value, slopes and curvatures


@dataclass(frozen=True, eq=False)
class Replies:
    """For each point."""

    proved: np.ndarray
    gain: np.ndarray  # 0 unless a feasible deviation was found that surely gains as much
    own: np.ndarray  # z with that deviation made


def can_afford(game: Expansion, players: int, budget: Budget) -> bool:
    """Whether the budget gives each player at least one look at its cost, whose size is that of any other's."""
    return players * LEAST_PASSES * OVERHEAD * len(ancestors(game.resting_costs[:1])) <= budget.work


def bound_replies(game: Expansion, player: int, w: np.ndarray, budget: Budget) -> Replies:
    """`w` has rows of actions followed by multipliers."""
    if not budget.spend(0, more=len(game.graph.nodes) / 10):  # for making the tapes
        raise OutOfReach
    with quietly():
        return _Search(game, player, w).run(budget)


class _Search:
    def __init__(self, game: Expansion, player: int, w: np.ndarray) -> None:
        graph, self.actions, self.mine = game.graph, game.model.size, np.flatnonzero(game.model.owners == player)
        faced = [(row, gap) for holder, row, gap in game.faced if holder == player]
        self.equalities = game.equalities[[row for row, _ in faced]]
        z, prices, (lower, upper) = w[:, : self.actions], w[:, self.actions :], game.model.bounds()
        self.w = np.hstack([z, np.where(game.equalities, prices, np.maximum(prices, 0))])
        scale, far = scales(game.model, z), reach(game.model, z - growth.anchor(lower, upper))
        self.z, self.scale, self.far = z[:, self.mine], scale[self.mine], far[self.mine]
        self.lower, self.upper = lower[self.mine], upper[self.mine]

        lagrangian = game.lagrangian(player, game.prices, graph.one)
        slopes = jacobian(graph, [lagrangian], game.own[self.mine])[0]
        curvatures = [node for row in jacobian(graph, slopes, game.own[self.mine]) for node in row]
        values = [game.costs[player], lagrangian, *(gap for _, gap in faced)]
        self.values, self.slopes = tape_of(graph, values), tape_of(graph, [*values, *slopes])
        self.curvatures = tape_of(graph, [lagrangian, *slopes, *curvatures])

        self.every = np.arange(len(w))
        self.present = self._enclose(self.slopes, self.every, point(self.z))
        self.tolerance = self._tolerance(game, scale)
        self.target = self.present.hi[:, 0] - self.tolerance
        self.gain, self.best = np.zeros(len(w)), self.z.copy()

    def _enclose(self, tape: Tape, points: np.ndarray, boxes: Interval) -> Interval:
        return enclose(tape, point(self.w[points]), *self._as_own(columns(boxes)))

    def _as_own(self, values: list[Any]) -> list[Any]:
        """The tapes' inputs for `own`, of which they use the player's entries alone."""
        by_entry = dict(zip(self.mine, values, strict=True))
        return [by_entry.get(entry) for entry in range(self.actions)]

    def _tolerance(self, game: Expansion, scale: np.ndarray) -> np.ndarray:
        z = self.w[:, : self.actions]
        blur = BLUR * np.maximum(np.abs(z), NEAR_ZERO * scale)
        near = Interval(*(np.clip(z + side * blur, *game.model.bounds()) for side in (-1, 1)))
        inputs = joined(np.hstack, [near, point(self.w[:, self.actions :]), near])
        costs = enclose(self.values, inputs)[:, :2]
        widths = costs.width.max(axis=1)
        return np.where(np.isfinite(widths) & np.all(costs.grade <= KINK, axis=1), 4 * widths, 0.0)

    def run(self, budget: Budget) -> Replies:
        boxes, is_open = self._core()
        is_open |= ~np.isfinite(self.target) | (self.present.grade[:, 0] == VOID)
        whole, points, tapes = budget.work, self.every, (self.slopes, self.values, self.curvatures)
        while len(points) and budget.spend(len(points), *tapes, more=30 + 10 * len(self.mine) ** 2):
            if whole - budget.work > 3 * LEAST_WORK:
                budget.concede()
            is_kept = ~self._is_settled(points, boxes)
            points, boxes = points[is_kept], boxes[is_kept]
            widths = boxes.width / self.scale
            is_fine = np.all(boxes.width <= FINEST * (boxes.magnitude + NEAR_ZERO * self.scale), axis=1)
            is_open[points[is_fine]] = True
            boxes, parents = split(boxes[~is_fine], widths[~is_fine])
            points = points[~is_fine][parents]
        is_open[points] = True
        own = self.w[:, : self.actions].copy()
        own[:, self.mine] = self.best
        return Replies(~is_open & (self.gain == 0), self.gain, own)

    def _core(self) -> tuple[Interval, np.ndarray]:
        """For each point, a box outside which no deviation gains; and whether that could not be shown."""
        count, lower, upper = len(self.every), around(self.lower).lo, around(self.upper).hi
        if np.isfinite(upper - lower).all():
            return Interval(np.tile(lower, (count, 1)), np.tile(upper, (count, 1))), np.zeros(count, bool)
        tails = Tails(lower, upper, self.far)
        own = self._as_own(tails.coordinates(count))
        held = [growth.bounded(point(np.repeat(column, tails.rows))) for column in self.w.T]
        values = side_by_side([value.plain for value in growth.grow(self.values, held + own)], count * tails.rows)
        radius = tails.least_radius(self._is_beaten(np.repeat(self.every, tails.rows), values), count)
        return tails.core(np.nan_to_num(radius, nan=1.0)[:, None]), np.isnan(radius)

    def _is_beaten(self, points: np.ndarray, values: Interval) -> np.ndarray:
        """Whether the enclosures alone show that a box holds no gain."""
        rows = 2 + len(self.equalities)
        gaps, is_void = values[:, 2:rows], values.grade[:, :rows] == VOID
        is_infeasible = np.any((gaps.lo > 0) | (self.equalities & (gaps.hi < 0)), axis=1)
        return is_void.any(axis=1) | is_infeasible | (values.lo[:, :2].max(axis=1) >= self.target[points])

    def _is_settled(self, points: np.ndarray, boxes: Interval) -> np.ndarray:
        values, first = self._enclose(self.slopes, points, boxes), 2 + len(self.equalities)
        slopes = values[:, first:]
        share = np.nan_to_num(np.clip(slopes.lo / (slopes.lo - slopes.hi), 0, 1), nan=0.5)
        share = np.where(slopes.lo >= 0, 0.0, np.where(slopes.hi <= 0, 1.0, share))
        centres = np.clip(boxes.lo * (1 - share) + boxes.hi * share, boxes.lo, boxes.hi)
        at_centre = self._enclose(self.values, points, point(centres))
        self._note_gains(points, centres, at_centre)
        mean_value = at_centre[:, 1] + total(slopes * (boxes - point(centres)), 1)
        has_slopes = (values.grade[:, 1] <= KINK) & np.all(slopes.grade < VOID, axis=1)
        is_settled = self._is_beaten(points, values) | (has_slopes & (mean_value.lo >= self.target[points]))
        rest = np.flatnonzero(~is_settled)
        if len(rest):
            is_settled[rest] = self._taylor_bound(points[rest], boxes[rest]) >= self.target[points[rest]]
        return is_settled

    def _taylor_bound(self, points: np.ndarray, boxes: Interval) -> np.ndarray:
        """L(z) + Σ (g·d + m·d²/2) over the steps d into the box, with m at most the least curvature on the way."""
        size, z = len(self.mine), self.z[points]
        values = self._enclose(self.curvatures, points, Interval(np.minimum(boxes.lo, z), np.maximum(boxes.hi, z)))
        is_smooth = np.all(values.grade[:, : 1 + size] <= KINK, axis=1) & np.all(values.grade < VOID, axis=1)
        least = np.nan_to_num(definiteness(values[:, 1 + size :].reshape((-1, size, size))), nan=-np.inf)
        half = point(np.clip(least[:, None] / 2, -1e300, 1e300))
        slopes, steps = self.present[points, -size:], boxes - point(z)
        vertex = np.where(half.lo > 0, (-power(slopes, 2) / (point(4.0) * half)).lo, -np.inf)
        changes = np.maximum.reduce(
            [vertex, (steps * (slopes + half * steps)).lo, (slopes * steps + half * power(steps, 2)).lo]
        )
        bound = self.present[points, 1] + total(point(changes), 1)
        return np.where(is_smooth & (least > -1e300), bound.lo, -np.inf)

    def _note_gains(self, points: np.ndarray, trials: np.ndarray, values: Interval) -> None:
        """After a gain is found the search goes on, for one that is larger by a thousandth."""
        gains = self.present.lo[points, 0] - values.hi[:, 0]
        is_feasible = np.all((values.hi[:, 2:] <= 0) & ((values.lo[:, 2:] >= 0) | ~self.equalities), axis=1)
        is_clear = (gains > CLEAR_GAIN * self.tolerance[points]) & np.all(values.grade <= KINK, axis=1)
        is_far = np.any(np.abs(trials - self.z[points]) > CLEAR_MOVE * self.scale, axis=1)
        better = np.flatnonzero(is_feasible & is_clear & is_far & (gains > self.gain[points]) & np.isfinite(gains))
        better = better[np.argsort(gains[better])]
        self.gain[points[better]] = gains[better]
        self.best[points[better]] = np.clip(trials[better], self.lower, self.upper)
        self.target = np.where(self.gain > 0, self.present.lo[:, 0] - 1.001 * self.gain, self.target)

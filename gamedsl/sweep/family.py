"""A game's first-order conditions with one param set free: what continuation needs of a game."""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.judging.stability import on_unblocked
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import in_search
from gamedsl.sweep.curves import FREE, LOWER, SLACK, UPPER, Node
from gamedsl.sweep.monotone import monotonicity, relative_change
from gamedsl.sweep.slopes import Slopes

NARROWEST = 1e-4  # of the param: finer steps would drown in its rounding
FARTHEST = 1e7  # scales from the known solutions, where a curve counts as gone to infinity
CONSTANT = 1e-8  # an unknown that varies by less of its size does not vary
FINEST = 1e-5  # the least scale of an unknown, against its size
ZERO = 1e-13  # against the largest unknown
MANY = 24  # free actions, from which on eigenvalues are worth avoiding


class GameFamily(Slopes):
    def __init__(self, system: System, grid: Grid, known: np.ndarray) -> None:
        """`known` holds solutions from all over the range, which give the unknowns their scales."""
        low, high = grid.axes[0].values[[0, -1]]
        self.span = max(high - low, NARROWEST * abs(low))
        self.nearest = min(abs(low), abs(high)) if low > 0 or high < 0 else np.inf
        self.centre, self.base = _centres_and_scales(system, known)
        self.reach = np.maximum(FARTHEST * self.base, 10 * np.abs(known - self.centre).max(axis=0))
        super().__init__(system, grid, self.base)

    def scale(self, y: np.ndarray) -> np.ndarray:
        """A range over many decades is followed in proportion to the param's size, and infinity in long strides."""
        of_param, away = min(self.span, 10 * max(abs(y[-1]), self.nearest)), np.abs(y[:-1] - self.centre)
        return np.append(np.maximum(self.base, away * np.minimum(away / self.base / 2, 6)), of_param)

    def contains(self, y: np.ndarray) -> bool:
        actions = self.system.actions
        searched = in_search(self.system.model, y[None, actions], 0.05 * self.base[actions])[0]
        return bool(searched and (np.abs(y[:-1] - self.centre) < self.reach).all())

    def resting(self, y: np.ndarray) -> np.ndarray:
        at, near = self.evaluate(y, np.full(len(y) - 1, FREE)), SLACK * self.base
        return np.select([y[:-1] - at.lower <= near, at.upper - y[:-1] <= near], [LOWER, UPPER], FREE)

    def damping(self, node: Node) -> float:
        system, count = self.system, self._free_actions(node)
        if count < MANY or system.extra_count or any(action.logits for action in system.model.actions):
            return 0.0
        return monotonicity(node.jacobian[:, :-1], count)

    def softening(self, start: Node, end: Node) -> float:
        actions = slice(self._free_actions(end))
        return relative_change(start.jacobian[actions, actions], end.jacobian[actions, actions])

    def _free_actions(self, node: Node) -> int:
        return int(np.count_nonzero(node.sides[self.system.actions] == FREE))

    def eigenvalues(self, node: Node) -> np.ndarray:
        if self.system.extras_identify:
            # Consistent slopes, the last unknowns, are stable where iterating their equations contracts.
            count = self.system.size - self.system.base.size  # type: ignore[attr-defined]
            return 1 + 0j - np.abs(np.linalg.eigvals(np.eye(count) - node.jacobian[-count:, -1 - count : -1]))
        matrix = on_unblocked(self.system, node.y[None, :-1], node.sides != FREE, node.jacobian[None, :, :-1])[0]
        if not np.isfinite(matrix).all():
            return np.zeros(0, complex)
        symmetric = np.abs(matrix - matrix.T).max(initial=0) <= 1e-15 * np.abs(matrix).max(initial=0)
        return (np.linalg.eigvalsh if symmetric else np.linalg.eigvals)(matrix).astype(complex)


def _centres_and_scales(system: System, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much each unknown varies, leaving out the few solutions that lie near a pole."""
    low, centre, high = np.quantile(known, [0.1, 0.5, 0.9], axis=0, method="nearest")
    sizes = np.abs(centre)
    spread = np.where(high - low > CONSTANT * sizes, high - low, np.ptp(known, axis=0))
    scales = np.where(spread > CONSTANT * sizes, np.maximum(spread, FINEST * sizes), sizes)
    width = system.box[1] - system.box[0]
    scales = np.where((scales == 0) & (width > 0) & np.isfinite(width), width, scales)
    # The entries of one action share a scale, and what is always 0 takes the largest.
    actions = scales[system.actions]
    actions[:] = np.maximum(actions, 0.1 * system.by_action.spread(system.by_action.max(actions)))
    largest = actions.max() or 1.0
    actions[actions < ZERO * largest] = largest
    others = scales[system.actions.stop :]
    others[others <= ZERO * others.max(initial=0)] = others.max(initial=0) or largest
    return centre, scales

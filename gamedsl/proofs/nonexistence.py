"""A proof that a game on a bounded box has no pure equilibrium, which needs no derivative and no list of points.

The box is split until, on each piece, some player has one move that is better than all its moves in that piece.
"""

import numpy as np

from gamedsl.proofs.boxes import Budget, split
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.interval import KINK, VOID, Interval, around, joined, point
from gamedsl.proofs.nodes import tape_of

MOVES = 9
FINEST = 1e-6


def has_no_equilibrium(game: Expansion, budget: Budget) -> bool:
    lower, upper = map(around, game.model.bounds())
    widths = upper.hi - lower.lo
    if len(game.prices) or not np.all(np.isfinite(widths) & (lower.hi <= upper.lo)):
        return False
    staying, moving = tape_of(game.graph, game.resting_costs), tape_of(game.graph, game.costs)
    boxes, rng = Interval(lower.lo[None], upper.hi[None]), np.random.default_rng(0)
    while (rows := boxes.shape[0]) and budget.spend(rows * MOVES, staying, moving, more=4 * len(widths)):
        # A little beyond the box, so that moves to its faces are common.
        moves = np.clip(lower.lo + widths * rng.uniform(-0.2, 1.2, (MOVES * rows, len(widths))), lower.hi, upper.lo)
        others = boxes.moved(lambda ends: np.tile(ends, (MOVES, 1)))
        present = enclose(staying, boxes)
        moved = enclose(moving, joined(np.hstack, [others, point(moves)])).reshape((MOVES, rows, -1))
        gains = (moved.hi < present.lo) & (moved.grade <= KINK)
        boxes = boxes[~np.any(gains.any(axis=0) | (present.grade == VOID), axis=1)]
        urgency = boxes.width / np.where(widths > 0, widths, 1.0)
        if np.any(urgency.max(axis=1) < FINEST):
            return False
        boxes, _ = split(boxes, urgency)
    return rows == 0

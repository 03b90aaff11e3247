"""Rounds of best replies, which lead towards equilibria with no help from second derivatives."""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.equilibria.finding.starts import starts
from gamedsl.equilibria.judging.deviations import best_replies

ROUNDS = 8
ROUND_WORK = 300_000


def reply_starts(system: System, known: np.ndarray, rng: np.random.Generator, convex: np.ndarray) -> np.ndarray:
    """Rows of z after a few rounds. In each, a random part of the players moves, so that they do not chase in step."""
    count = min(start_budget(system), 6)
    z = np.vstack([known[: count // 2], starts(system, count, rng)])[:count]
    for _ in range(
        0 if convex.all() and len(known) else min(ROUNDS, ROUND_WORK // system.work, 1 + 8_000 // system.size)
    ):
        replies = best_replies(system, system.lifted(z))
        gaining = (replies.gain > 0) & ~replies.unbounded
        if not gaining.any():
            break
        draws = rng.random(gaining.shape) * gaining
        moving = gaining & (draws >= 0.4 * draws.max(axis=1, keepdims=True))
        z = np.where(system.by_player.spread(moving), replies.own, z)
    return z

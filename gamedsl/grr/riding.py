"""Lines 7 to 9 of Algorithm 1, for a whole batch of ridges at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from gamedsl.grr.result import Event
from gamedsl.grr.ridges import MARGINAL, Front, Ridge
from gamedsl.grr.terrain import Terrain

FIRST_STEP, GROWTH, MOST_STEPS = 0.12, 1.2, 40


@dataclass(eq=False)
class Trail:
    """Where one ride went, in learning coordinates."""

    points: list[np.ndarray]
    direction: np.ndarray  # at its end, with this eigenvalue
    eigenvalue: complex
    ending: str = "none"
    strides: float = 0.0
    events: list[Event] = field(default_factory=list)


def ride(
    terrain: Terrain,
    ridges: list[Ridge],
    update_ridge: Callable[[Terrain, Front], Front],
    end_ride: Callable[[Front], np.ndarray],
) -> list[Trail]:
    """Steps grow as a ride goes on, so that a few of them see both what is near and what is far."""
    trails = [Trail([ridge.x], ridge.direction, ridge.eigenvalue) for ridge in ridges]
    strides = np.array([ridge.stride for ridge in ridges])
    rows = np.flatnonzero(strides)
    front = _setting_out(ridges).take(rows)
    for step in FIRST_STEP * GROWTH ** np.arange(MOST_STEPS):
        if not len(rows):
            break
        move = step * strides[rows, None] * front.direction
        moved = replace(front, x=terrain.allowed(front.x + move), strides=front.strides + step)
        before, front = front, update_ridge(terrain, moved)
        outside = front.overlap == 0
        blocked = outside | (np.linalg.norm(front.x - before.x, axis=1) < 0.1 * np.linalg.norm(move, axis=1))
        endings = np.where(blocked, "bound", end_ride(front))
        for k, trail in enumerate(trails[row] for row in rows):
            trail.ending, trail.strides = str(endings[k]) or "length", front.strides[k]
            if not outside[k]:
                trail.points.append(front.x[k])
                trail.direction, trail.eigenvalue = front.direction[k], complex(front.eigenvalue[k])
                trail.events += [_event(terrain, before.take(k), front.take(k))] if front.crossed[k] else []
        front, rows = front.take(endings == ""), rows[endings == ""]
    return trails


def _setting_out(ridges: list[Ridge]) -> Front:
    x, direction, values = (
        np.array([getattr(one, name) for one in ridges]) for name in ("x", "direction", "eigenvalue")
    )
    side = np.sign(values.real) * (np.abs(values.real) > MARGINAL * np.abs(values))
    climbing = np.array([ridge.climbs for ridge in ridges])
    zeros = np.zeros(len(ridges))
    return Front(x, direction, values, side, zeros > 0, zeros + 1, climbing, climbing, zeros)


def _event(terrain: Terrain, before: Front, after: Front) -> Event:
    """The crossing between two steps of one ride, placed by linear interpolation."""
    share = np.clip(before.eigenvalue.real / (before.eigenvalue - after.eigenvalue).real, 0, 1)
    nearer = before if share < 0.5 else after
    return Event("hopf" if nearer.eigenvalue.imag else "fold", terrain.actions(before.x + share * (after.x - before.x)))

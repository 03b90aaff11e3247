"""Plain Newton steps, compiled into one loop: a cheap first pass over very many starts of a small game.

It decides nothing. It only sorts the starts by where they lead, so that the careful solver runs once for each root.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler import linear
from gamedsl.compiler.lower import JAX
from gamedsl.compiler.program import loop
from gamedsl.equilibria.conditions import System, Varied, rows_of

MOST_UNKNOWNS = 8
MOST_WORK = 2_000
LEGS = (6, 8, 12, 24)  # steps, between which the starts that have arrived are dropped
ARRIVED = 1e-9


def can_sprint(system: System) -> bool:
    return system.size <= MOST_UNKNOWNS and system.work <= MOST_WORK


def sprint(system: System, starts: np.ndarray, varied: Varied) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the starts that came to rest, and where."""
    steps = loop((*system.key, "sprint"), lambda state, params: _step(system, state, params))
    rows, w, arrived = np.arange(len(starts)), starts, []
    for leg in LEGS:
        w, size, _ = steps((w, np.zeros(len(w)), rows_of(varied, rows)), system.resident_params, leg)
        there, going = np.flatnonzero(size <= ARRIVED), np.flatnonzero(size > ARRIVED)
        arrived.append((rows[there], w[there]))
        rows, w = rows[going], w[going]
        if not len(rows):
            break
    numbers, ends = zip(*arrived, strict=True)
    return np.concatenate(numbers), np.concatenate(ends)


def _step(system: System, state: Any, params: Any) -> Any:
    """Semismooth Newton on w − clip(w − F / d), with d the size of each row of the Jacobian."""
    w, _, varied = state
    params = system.merged(varied, params)
    matrix, field = jax.jacfwd(lambda w: (system.residual(w, params),) * 2, has_aux=True)(w)
    if np.isfinite(system.box).any():
        lower, upper = system.bounds(params, JAX)
        pushed = w - field / (jnp.abs(matrix).sum(axis=1) + 1e-300)
        blocked = (pushed <= lower) | (pushed >= upper)
        matrix = jnp.where(blocked[:, None], np.eye(len(w)), matrix)
        move = linear.solve(matrix, jnp.where(blocked, w - jnp.clip(pushed, lower, upper), field))
        moved = jnp.clip(w - move, lower, upper)
    else:
        move = linear.solve(matrix, field)
        moved = w - move
    return moved, jnp.abs(move).sum() / (jnp.abs(moved).sum() + 1e-20), varied

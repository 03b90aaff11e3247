"""The second-order test along a conjecture: the symmetric part of (Dv_i) Z_i, on the directions that nothing blocks."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.program import program
from gamedsl.dynamics.systems import slots
from gamedsl.equilibria.conjectures.beliefs import Conjecturing
from gamedsl.equilibria.finding.krylov import irregular
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging.stability import null_space
from gamedsl.equilibria.solution import Verdict
from gamedsl.model.game import SHARED

CANCELLED = 1e-9  # a sum this small beside its terms is 0
NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class _Columns:
    """A row for each entry d of z: how its owner's conditions and constraints change as d moves."""

    alone: np.ndarray
    along: np.ndarray  # with the answers that the owner expects


def second_order(system: Conjecturing, w: np.ndarray, side: np.ndarray, held: np.ndarray) -> Verdict:
    """At one point, for all players who hold conjectures. `side` and `held` are as `active_sets` gives them.

    Rounding places a multiple root only roughly, and leaves it a slight curvature of either sign. So the curvature must
    also stand out from how much it changes with a nudge.
    """
    model, actions, table = system.model, system.actions, _concerns(system)
    lengths = reach(system, w[None, actions])[0]
    nudged = w.copy()
    nudged[actions] += NUDGE * lengths * irregular(model.size) * (side[actions] == 0)
    nudged[actions] = np.where((nudged > system.box[0]) & (nudged < system.box[1]), nudged, w)[actions]
    nudged[system.slopes] *= 1 + NUDGE
    moving = np.flatnonzero(system.conjecturing[model.owners] & ~held[actions])
    if not len(moving):
        return "equilibrium"
    here, beside = (_columns(system, point, moving, table) for point in (w, nudged))
    signs = set()
    order = np.argsort(model.owners[moving], kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(model.owners[moving[order]])) + 1):
        own, concerns = moving[rows], table[model.owners[moving[rows[0]]]]
        mine, blocking = np.isin(concerns, own), (concerns >= model.size) & (side[concerns] == 0)
        alone, along, nearby = (part[rows].T * lengths[own] for part in (here.alone, here.along, beside.along))
        # A constraint that the opponents are expected to keep does not block.
        normals = np.where(np.abs(along) > CANCELLED * np.abs(alone), along, 0.0)[blocking]
        blocks = (part[mine] * lengths[own, None] for part in (along, np.abs(alone) + np.abs(along), nearby - along))
        signs.add(_least_sign(normals, *blocks))
    verdicts: dict[int, Verdict] = {-1: "stationary", 0: "degenerate", 1: "equilibrium"}
    return verdicts[min(signs)]


def _least_sign(normals: np.ndarray, curvature: np.ndarray, terms: np.ndarray, change: np.ndarray) -> int:
    if not np.isfinite(curvature).all():
        return 0
    basis = np.diag(1 / np.sqrt(np.where(terms.diagonal() > 0, terms.diagonal(), 1.0)))
    if len(normals):
        basis = basis @ null_space((normals @ basis)[None])[0]
    values, vectors = np.linalg.eigh(basis.T @ (curvature + curvature.T) @ basis / 2)
    directions = basis @ vectors
    noise = CANCELLED * (np.abs(directions) * (terms @ np.abs(directions))).sum(axis=0)
    noise += 1e-2 * np.abs((directions * (np.nan_to_num(change) @ directions)).sum(axis=0))
    return int(np.where(np.abs(values) > noise, np.sign(values), 0).min(initial=1))


def _concerns(system: Conjecturing) -> np.ndarray:
    """For each player, the conditions of its actions, simplices, constraints and kinks, padded with −1."""
    model = system.model
    simplices = [model.owners[sets[:, 0]] for sets in model.simplices]
    holders = np.concatenate(
        [model.owners, *simplices, system.functions.holders, np.full(system.base.extra_count, SHARED)]
    )
    private, shared = np.flatnonzero(holders != SHARED), np.flatnonzero(holders == SHARED)
    places = slots(holders[private])
    table = np.full((model.player_count, places.max() + 1), -1)
    table[holders[private], places] = private
    return np.hstack([table, np.broadcast_to(shared, (model.player_count, len(shared)))])


def _columns(system: Conjecturing, w: np.ndarray, entries: np.ndarray, table: np.ndarray) -> _Columns:
    def columns(entry: Any, player: Any, concerns: Any, w: Any, params: Any) -> Any:
        move = 1.0 * (jnp.arange(system.model.size) == entry)
        moves = jnp.stack([move, system.along(w, player, move, params)])

        def conditions(z: Any) -> Any:
            others = system.base.residual(w[: system.base.size].at[system.actions].set(z), params)[len(z) :]
            return jnp.concatenate([system.field(z, w[system.prices], w[system.extras], params)[0], others])

        derivative = jax.linearize(conditions, w[system.actions])[1]
        return jax.vmap(derivative)(moves)[:, concerns]

    players = system.model.owners[entries]
    kernel = program((*system.key, "along"), columns, (0, 0, 0, None, None))
    return _Columns(*kernel(entries, players, np.maximum(table[players], 0), w, system.resident_params).swapaxes(0, 1))

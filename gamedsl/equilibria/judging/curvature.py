"""The second-order test of each player's own problem (Nocedal and Wright, Numerical Optimization)."""

from dataclasses import dataclass

import numpy as np

from gamedsl.equilibria.finding.linearise import Linear
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging.stability import active_sets, null_space
from gamedsl.equilibria.nonsmooth.kinks import has_norm_weights
from gamedsl.model.game import SHARED

DECISIVE = 1e-6


@dataclass(frozen=True, eq=False)
class Curvature:
    upward: np.ndarray  # for every player, on all directions that no force blocks: a strict local equilibrium
    downward: np.ndarray  # for some player, on a direction that no active constraint blocks
    direction: np.ndarray  # the most downward one, as long as the actions' reach
    fall: np.ndarray  # of the cost over that length, to second order
    share: np.ndarray  # the part of the actions' reach over which the costs are anything like quadratic


@np.errstate(all="ignore")
def curvature(linear: Linear) -> Curvature:
    """Neither upward nor downward means that the test is silent, or that the Jacobian does not hold the Hessians."""
    system, count = linear.system, len(linear.w)
    z, owners, nothing = linear.w[:, system.actions], system.model.owners, np.zeros(count, bool)
    if linear.matrix is None or any(term.op == "fixed" for term in system.terms) or has_norm_weights(system):
        return Curvature(nothing, nothing, np.zeros_like(z), np.zeros(count), np.ones(count))
    lengths = reach(system, z)
    scaled = linear.matrix[:, system.actions, system.actions] * lengths[:, :, None] * lengths[:, None, :]
    pulls = np.abs(linear.values[:, system.actions] * lengths)
    stakes = system.by_player.spread(system.by_player.max(np.maximum(np.abs(scaled).max(axis=2), 1e-6 * pulls)))
    hessians = np.where(owners[:, None] == owners, scaled, 0.0) / np.where(stakes > 0, stakes, 1.0)[:, :, None]
    side, held = active_sets(linear)
    duals = system.duals
    pressing = side[:, duals] == 0
    least, loose = _least(linear, hessians, lengths, held[:, system.actions], pressing)
    lowest, vectors = _least(linear, hessians, lengths, side[:, system.actions] != 0, pressing | ~held[:, duals])
    # A bound that exerts no force blocks one way only.
    outward = side[:, system.actions] * loose
    loose = np.where(outward.sum(axis=1, keepdims=True) > 0, -loose, loose)
    is_open = np.all(side[:, system.actions] * loose <= 0, axis=1) & np.all(pressing | held[:, duals], axis=1)
    lowest, vectors = np.where(is_open, least, lowest), np.where(is_open[:, None], loose, vectors)
    strongest = np.abs(vectors).argmax(axis=1)
    fall = -0.5 * lowest * (vectors**2).sum(axis=1) * stakes[np.arange(count), strongest]
    doubt = np.where(owners[:, None] == owners, linear.drift * lengths[:, :, None] * lengths[:, None, :], 0.0)
    doubt = DECISIVE + (doubt.max(axis=2) / np.where(stakes > 0, stakes, 1.0) * ~held[:, system.actions]).max(axis=1)
    upward, downward = least > doubt, lowest < -doubt
    bending = (linear.drift * lengths[:, None, :]).max(axis=2) / np.abs(scaled / lengths[:, :, None]).max(axis=2)
    share = np.fmin(100 * linear.blur / np.nan_to_num(bending).max(axis=1), 1.0)
    return Curvature(
        upward, downward, vectors * lengths, fall, np.where(upward | downward, np.maximum(share, 1e-8), 1.0)
    )


def _least(
    linear: Linear, hessians: np.ndarray, lengths: np.ndarray, bound: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvalue, and its vector, on the directions that keep to these bounds and constraints."""
    system, identity = linear.system, np.eye(bound.shape[1])
    projectors = ~bound[:, :, None] * identity
    holders = np.concatenate([np.full(system.simplex_count, SHARED), system.functions.holders])
    for row in np.flatnonzero(active.any(axis=1)):
        gradients = linear.dense()[row, system.duals, system.actions] * lengths[row]
        for player in range(system.model.player_count):
            mine = np.flatnonzero((system.model.owners == player) & ~bound[row])
            faced = np.flatnonzero(active[row] & np.isin(holders, (SHARED, player)))
            if len(mine) and len(faced):
                basis = null_space(gradients[np.ix_(faced, mine)][None])[0]
                projectors[row][np.ix_(mine, mine)] = basis @ basis.T
    values, vectors = np.linalg.eigh(projectors @ hessians @ projectors + (identity - projectors))
    # Where players tie, the vector may move several of them.
    vectors, owners = vectors[:, :, 0] * ~bound, system.model.owners
    vectors = np.where(owners == owners[np.abs(vectors).argmax(axis=1), None], vectors, 0.0)
    return values[:, 0], np.nan_to_num(vectors / np.abs(vectors).max(axis=1, keepdims=True))

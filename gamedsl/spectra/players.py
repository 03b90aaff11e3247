"""What the players' own second derivatives say about a point, whichever rule they learn by."""

import jax
import numpy as np

from gamedsl.compiler.program import program
from gamedsl.dynamics.systems import slots
from gamedsl.equilibria.finding.krylov import ritz_pairs
from gamedsl.spectra.blocks import blocks
from gamedsl.spectra.restricted import AT_REST, Restricted

KRYLOV_PLAYERS = 4
DEFINITE = 1e-9
CLEARLY = 10 * AT_REST


def hessians(own: Restricted) -> dict[int, np.ndarray]:
    """The eigenvalues of each player's Hessian on its unblocked directions; for a large action, the two extremes."""
    model = own.system.model
    if not own.is_large:
        return {player: np.linalg.eigvalsh(own.own_block(player)) for player in range(model.player_count)}
    if not slots(model.owners).any() and not len(own.active):
        diagonal = own.field.times(own.y, np.r_[own.free, np.zeros_like(own.prices)])
        return {player: diagonal[[entry]][own.free[[entry]]] for entry, player in enumerate(model.owners.tolist())}
    if model.player_count > KRYLOV_PLAYERS:
        return {}
    return {player: _extremes(own, model.owners == player) for player in range(model.player_count)}


def _extremes(own: Restricted, mine: np.ndarray) -> np.ndarray:
    values, vectors, _ = ritz_pairs(lambda vector: mine * own.times(mine * vector), len(mine))
    inside = values.real[[np.linalg.norm(mine * own.projected(vector.real)) > 0.5 for vector in vectors.T]]
    return inside[[0, -1]] if len(inside) else inside


def curves_upward(eigenvalues: np.ndarray, scale: float = 0.0) -> bool:
    return bool(np.all(eigenvalues > DEFINITE * max(scale, np.abs(eigenvalues).max(initial=0.0))))


def leader_would_move(play: Restricted, leader: int) -> bool:
    """Whether the leader's total derivative is clearly not 0, as at most Nash equilibria.

    `play` is the field of gradient play. This test needs none of the third derivatives, which are slow to compile.
    """
    system = play.system
    if system.size > system.model.size or play.owners is None:
        return False
    slopes = program((system.model.digest, "slopes"), jax.jacrev(system.functions.objectives), (0, None))
    order = np.flatnonzero(play.free)[np.argsort(system.model.owners[play.free], kind="stable")]  # that of the matrix
    felt, leads = slopes(play.z[None], system.resident_params)[0, leader, order], play.owners == leader
    _, _, effect, follower = blocks(play.matrix, ~leads)
    through_reply = effect.T @ np.linalg.solve(follower, felt[~leads])
    sizes = np.abs(felt[leads]) + np.abs(through_reply) + (np.abs(play.matrix) @ play.lengths[order])[leads]
    inside = np.all(play.z != np.array(system.model.bounds()), axis=0)[order][leads]
    return bool(np.any(inside & (np.abs(felt[leads] - through_reply) > CLEARLY * sizes)))


def is_differential_stackelberg(leading: Restricted, leads: np.ndarray) -> bool:
    """Whether the leader's total derivative is 0, and its cost curves upward along the reply (Fiez et al. 2020).

    `leading` is the field of the rule `stackelberg`, and `leads` marks the leader's rows of its matrix. The curvature
    along the reply is that matrix's Schur complement, with the third derivatives in it.
    """
    own, cross, effect, follower = blocks(leading.matrix, ~leads)
    if not (leading.is_at_rest and curves_upward(np.linalg.eigvalsh(follower))):
        return False
    through_reply = cross @ np.linalg.solve(follower, effect)
    return curves_upward(np.linalg.eigvalsh(own - through_reply), np.abs(through_reply).max(initial=0.0))

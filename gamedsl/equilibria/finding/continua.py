"""Whether a solution is isolated: nudge it and solve again. An isolated one comes back; one on a continuum stays."""

from dataclasses import dataclass

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import is_small, linearise
from gamedsl.equilibria.finding.merge import identity
from gamedsl.equilibria.finding.newton import FEW_UNKNOWNS, Roots, newton
from gamedsl.equilibria.finding.starts import landmarks, reach
from gamedsl.equilibria.finding.steps import newton_step
from gamedsl.equilibria.nonsmooth.kinks import is_smooth

TOUCH = 1e-7
NUDGE = 0.02
RETURNING, CREEPING = 30, 200  # iterations
APPROACHES = 5
DISTANT, REMOTE = 1e3, 1e5
SHAKE = 1e-12
MINUTE = 1e-2
SATURATING = frozenset({"exp", "sigmoid", "softplus", "tanh", "erf", "softmax", "logsumexp"})


@dataclass(frozen=True, eq=False)
class Examined:
    isolated: np.ndarray
    blur: np.ndarray  # the relative distance within which rounding hides the root
    genuine: np.ndarray  # and not a place where rounding has swallowed a force


def examine(system: System, roots: Roots, sliding: np.ndarray) -> Examined:
    """`sliding` has rows of w already known to lie on a continuum."""
    w, count = roots.w, len(roots.w)
    examined = Examined(np.ones(count, bool), 30 * roots.error, system.admits(w))
    touched = _moved(system, w, TOUCH * _directions(system, w, 1)[: 2 if is_small(system) else 1])[0]
    loose = ~np.all(touched < 1e-3 * TOUCH, axis=0)
    rows = np.flatnonzero(loose | ~roots.regular)
    if not len(rows):
        return examined
    nudges = NUDGE * _directions(system, w[rows], 3 if is_small(system) else 1)
    moved, again = _moved(system, w[rows], nudges)
    if system.size <= FEW_UNKNOWNS and np.any(np.isnan(moved).all(axis=0) & ~roots.flat[rows]):
        moved, again = _moved(system, w[rows], nudges, CREEPING)  # along a curved valley towards a multiple root
    far = NUDGE / 20 / np.sqrt(1 + system.size / 10)
    slid = (moved > far) & (loose[rows] | ~again.regular.reshape(moved.shape))
    yielding = (touched[:, rows] > 1e-3 * TOUCH).any(axis=0)
    examined.isolated[rows] = ~slid.any(axis=0) & ((moved <= far).any(axis=0) | ~yielding)
    faded = roots.flat[rows] & again.flat.reshape(moved.shape).any(axis=0) & loose[rows]
    examined.genuine[rows] &= ~(faded & any(term.op in SATURATING and term.names("action") for term in system.terms))
    sizes, is_adrift = np.abs(w[:, system.actions]).max(axis=1), ~examined.isolated
    examined.genuine[is_adrift & (sizes > REMOTE * _span(system))] = False
    is_adrift[rows] |= ~(moved <= far).any(axis=0)
    distant = examined.genuine & is_adrift & (sizes > DISTANT * np.abs(landmarks(system)).min())
    if distant.any() and is_small(system):
        examined.genuine[distant] = ~_is_pulled(system, w[distant])

    # At the end of a continuum, a nudge in a random direction often comes back.
    sliding, ends = np.vstack([sliding, w[~examined.isolated & examined.genuine]]), rows[examined.isolated[rows]]
    if len(sliding) and len(ends):
        examined.isolated[ends] = ~_approached(system, w[ends], sliding[:256], far)
    noise = 3 * np.where(moved <= far, moved, 0.0).max(axis=0) * (loose & examined.isolated)[rows]
    examined.blur[rows] = np.maximum(examined.blur[rows], noise)
    return examined


def _is_pulled(system: System, w: np.ndarray) -> np.ndarray:
    """Whether a steady force is left at each point, which rounding would not leave.

    Far along a steep valley, such as Rosenbrock's, the force along it is tiny beside those across it, and the Jacobian
    passes for singular.
    """
    shaken = np.clip(w * (1 + SHAKE * np.random.default_rng(0).uniform(-1, 1, (6, *w.shape))), *system.box).reshape(
        -1, system.size
    )
    leftovers = newton_step(linearise(system, shaken), system.row_bounds(None, len(shaken))).leftover.reshape(
        -1, len(w)
    )
    return leftovers.min(axis=0) > np.maximum(0.9 * leftovers.max(axis=0), 1e-20)


def zeroed(system: System, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """With these rows moved to a solution at which their minute actions are 0, where there is one.

    Rounding spreads a multiple root into a cloud. About 0, nudges as short as the actions never leave it. A true
    continuum that is so small must end on a bound, a constraint or a kink, whose numbers then say what is minute.
    """
    w, z = w.copy(), w[:, system.actions]
    if not rows.any():
        return w
    unit = 1.0 if is_smooth(system) and not system.functions.rows else 1 / _span(system)
    minute = MINUTE * np.minimum(unit, (system.box[1] - system.box[0])[system.actions])
    rows = np.flatnonzero(rows & np.any((z != 0) & (np.abs(z) < minute), axis=1))
    if len(rows):
        moved = w[rows]
        moved[:, system.actions] *= np.abs(z[rows]) >= minute
        again = newton(system, moved, iterations=RETURNING)
        stays = again.converged & np.all(
            np.abs(again.w - moved)[:, system.actions] <= 1e-6 * np.abs(z[rows]) + 1e-20, axis=1
        )
        w[rows[stays]] = again.w[stays]
    return w


def _span(system: System) -> float:
    """How far from 1 the game's own numbers go, as a factor."""
    marks = np.abs(landmarks(system))
    return max(marks.max(), 1 / marks.min())


def _directions(system: System, w: np.ndarray, pairs: int) -> np.ndarray:
    """For each point, pairs of opposite moves as long as its unknowns."""
    half = np.random.default_rng(0).uniform(-1, 1, (pairs, 1, system.size))
    half[1:2] = np.abs(half[1:2])
    sizes = np.hstack([reach(system, w[:, system.actions]), np.abs(w[:, system.actions.stop :])])
    if system.extras_identify:
        sizes[:, system.extras] = system.extra_lengths(w, sizes[:, system.actions])
    return np.vstack([half, -half]) * sizes


def _approached(system: System, w: np.ndarray, others: np.ndarray, far: float) -> np.ndarray:
    """Whether solutions lead ever closer to each point, from the nearest of the others that is not too near."""
    places, lengths = identity(system, w)
    gaps = np.array([(np.abs(other - places) / lengths).max(axis=1) for other in identity(system, others)[0]])
    latest, approached = others[np.where(gaps > NUDGE, gaps, np.inf).argmin(axis=0)], np.zeros(len(w), bool)
    for _ in range(APPROACHES):
        nudges = latest - w
        nudges[:, system.actions] *= 0.3
        moved, again = _moved(system, w, nudges[None])
        latest, approached = again.w, approached | ((moved[0] > far) & (moved[0] < 2 * NUDGE))
    return approached


def _moved(system: System, w: np.ndarray, nudges: np.ndarray, iterations: int = RETURNING) -> tuple[np.ndarray, Roots]:
    """How far from each point Newton ends after each nudge; NaN where it fails or goes elsewhere."""
    again = newton(system, (w + nudges).reshape(-1, system.size), iterations=iterations)
    places, lengths = identity(system, w)
    shifts = np.abs(identity(system, again.w)[0].reshape(len(nudges), len(w), -1) - places)
    near = again.converged.reshape(len(nudges), -1) & (shifts.max(axis=2) < 50 * NUDGE * lengths.max(axis=1))
    return np.where(near, (shifts / lengths).max(axis=2), np.nan), again

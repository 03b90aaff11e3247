"""Where the search starts: line 1 of Algorithm 1."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gamedsl.dynamics.systems import generic_vector
from gamedsl.equilibria.finding.found import Found
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.judging.judge import described
from gamedsl.grr.terrain import SATURATED, Terrain
from gamedsl.model.evaluate import NUMPY

ENTROPY_WEIGHT = 2e-4  # beside gradients of a typical size of 1
MOST_STARTS = 48
CANDIDATES, LYAPUNOV_ROUNDS, LYAPUNOV_KEPT = 32, 5, 4
NUDGE = 1e-6


def max_entropy_saddle(terrain: Terrain, x: np.ndarray) -> np.ndarray:
    """The minimum of ‖g‖² − β·entropy next to x, with each player's gradient measured in its own typical size."""
    from scipy.optimize import minimize

    units, players = terrain.units(x[None])[0], terrain.system.by_player
    probes = terrain.feasible(x + np.outer([0, 0.5, -0.5], units * generic_vector(len(x))))
    typical = players.spread(players.sum(np.nanmean((terrain.products(probes, probes)[0] * units) ** 2, axis=0)))
    weights = units**2 / np.where(typical > 0, typical, 1.0)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        squares, slope = terrain.squared_field(terrain.feasible(scaled[None] * units)[0], weights)
        entropy, rise = _entropy(terrain, scaled * units)
        return squares - ENTROPY_WEIGHT * entropy, (slope - ENTROPY_WEIGHT * rise) * units

    bounds = np.transpose(terrain.coordinates.bounds(terrain.params, NUMPY) / units)
    options = {"ftol": 1e-13, "gtol": 1e-8, "maxfun": 200}
    descend = partial(minimize, objective, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    best = descend(x / units)
    if np.abs(best.x[terrain.coordinates.in_logits]).max() > SATURATED:
        # In logits g also fades towards every corner. Newton in the probabilities is not drawn there.
        system = terrain.system
        roots = newton(system, system.lifted(terrain.actions(x[None])))
        other = descend(terrain.unsaturated(terrain.position(roots.w[0, system.actions]), 2 * SATURATED) / units)
        best = other if other.fun < best.fun else best
    return terrain.feasible(best.x[None] * units)[0]


def _entropy(terrain: Terrain, x: np.ndarray) -> tuple[float, np.ndarray]:
    """−Σ p log p over the actions that learn via logits, and its gradient. A sigmoid is a softmax of (x, 0)."""
    total, gradient = 0.0, np.zeros_like(x)
    for action in terrain.model.actions:
        if action.logits:
            own = x[action.part].reshape(-1, action.shape[-1] if action.simplex else 1)
            logits = own if action.simplex else np.hstack([own, np.zeros_like(own)])
            logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
            entropies = -(np.exp(logs) * logs).sum(axis=1, keepdims=True)
            total += entropies.sum()
            gradient[action.part] = (-np.exp(logs) * (logs + entropies))[:, : own.shape[1]].ravel()
    return total, gradient


def unstable_points(found: Found) -> np.ndarray:
    """The stationary points that do not attract, least stable first; or all of them, if all attract."""
    points = described(found.system, found)
    chosen = [point for point in points if point.stability != "stable"] or points
    chosen.sort(key=lambda point: np.float32(point.eigenvalues.real.min(initial=np.inf)))
    return np.array([point.z for point in chosen[:MOST_STARTS]]).reshape(-1, found.system.model.size)


def lyapunov_point(terrain: Terrain, steps: Callable[[np.ndarray], np.ndarray], x: np.ndarray, seed: int) -> np.ndarray:
    """The point from which some steps of the rule pull neighbours furthest apart, found by evolving the rows of x.

    The k-step Lyapunov exponent is log σ_max(D stepᵏ)/k. Differences of whole runs give the derivative of any rule,
    with no program beyond the optimiser's; in a large game, along a few random directions.
    """
    random, size, box = np.random.default_rng(seed), x.shape[1], (x.min(axis=0), x.max(axis=0))
    spread = np.where(box[1] > box[0], x.std(axis=0), 1.0)
    directions = np.linalg.qr(random.standard_normal((size, 4)))[0].T if terrain.is_large else terrain.tangents
    nudges = np.vstack([np.zeros(size), NUDGE * spread * directions])
    for round_ in range(LYAPUNOV_ROUNDS):
        ends = steps((x[:, None] + nudges).reshape(-1, size)).reshape(len(x), -1, size)
        apart = np.nan_to_num((ends[:, 1:] - ends[:, :1]) / spread, posinf=0, neginf=0)
        best = x[np.argsort(-np.linalg.matrix_norm(apart, ord=2), kind="stable")[:LYAPUNOV_KEPT]]
        parents = random.choice(best, len(x) - len(best))
        children = parents + 0.5 ** (round_ + 1) * spread * random.standard_normal(parents.shape)
        x = np.vstack([best, terrain.feasible(np.clip(children, *box))])
    return x[0]

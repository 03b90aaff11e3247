"""Candidates where derivatives fail: on jumps, and on the edges of a function's domain.

At an equilibrium on a jump, each action either meets its own first-order condition, or is held by a bound or by the
jump, or is where the jump closes (as at Bertrand's price). Each start picks one such equation for each action, Newton
solves them, and the deviation search keeps what no small move improves.
"""

from contextlib import suppress
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import Params
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.continua import NUDGE
from gamedsl.equilibria.finding.found import Found, in_region, within_limits
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.merge import distinct
from gamedsl.equilibria.finding.newton import Roots, newton
from gamedsl.equilibria.finding.starts import feasible, reach, starts
from gamedsl.equilibria.judging.deviations import resists_nudges
from gamedsl.equilibria.nonsmooth.kinks import Blended, is_rough, on_kinks
from gamedsl.model.evaluate import constant
from gamedsl.model.game import Model
from gamedsl.model.guard import guarded
from gamedsl.model.terms import Term, rewrite, walk
from gamedsl.proofs.interval import quietly
from gamedsl.proofs.ranges import OutOfReach, Ranges

CHOICE = "~choice"
MOST_ACTIONS = 24
MOST_EQUATIONS = 400
STARTS = 300
SIEVE_WORK = 10_000_000
DIGITS = 13
TIE = 1e-12
SAME = 1e-7  # of the actions' size


def has_jumps(system: System) -> bool:
    return any(term.op == "where" and is_rough(term) for term in system.terms)


def has_corners(system: System) -> bool:
    """Whether the system's own solutions may leave equilibria out."""
    skipped = isinstance(system, Blended) and system.skipped
    return skipped or has_jumps(system) or any(_edge(system.model, term) is not None for term in system.terms)


def on_surfaces(system: System, w: np.ndarray) -> np.ndarray:
    """Which solutions lie on a kink or a jump, even if they take all their slope from one side of it."""
    if not (isinstance(system, Blended) and len(w)):
        return np.zeros(len(w), bool)
    linear = linearise(system, w)
    is_tied = (np.abs(linear.values) <= TIE * linear.units.forces)[:, system.extras] & system.of_choices
    return np.any(is_tied, axis=1) | on_kinks(system, w)


def _edge(model: Model, term: Term) -> Term | None:
    """What is 0 on the edge of a root's domain, unless the slope holds good wherever the actions may go."""
    if term.op not in ("sqrt", "pow") or not (base := term.args[0]).names("action"):
        return None
    is_fixed_power = term.op == "pow" and term.args[1].is_known
    power = constant(term.args[1], model.params) if is_fixed_power else np.array(0.5)
    if not np.any((power > 0) & (power % 1 != 0)):
        return None
    with suppress(OutOfReach), quietly():
        least = Ranges(model).of(base).lo
        if np.all(least > 0) or (np.all(least >= 0) and np.all(power >= 1)):
            return None
    return base


def _surfaces(model: Model, objective: Term) -> list[Term]:
    """Terms that are 0 where the objective is not smooth, or where one of its jumps closes."""
    found = []
    for term in walk(objective):
        if (edge := _edge(model, term)) is not None:
            found.append(edge)
        elif term.op in ("lt", "le", "eq", "ne", "maximum", "minimum"):
            found.append(term.args[0] - term.args[1])
        elif term.op in ("abs", "norm"):
            found.append(term.args[0])
        elif term.op == "where" and is_rough(term) and not term.names("past"):
            found.append(_taking(objective, term, 1) - _taking(objective, term, 2))
        elif term.op == "mul":  # a jump also closes where a smooth factor beside it vanishes
            jumping = [any(part.op == "where" and is_rough(part) for part in walk(arg)) for arg in term.args]
            found += [term.args[jumping.index(False)]] if sum(jumping) == 1 else []
    return [term for term in found if term.names("action") and not term.names("past", "shift")]


def _taking(objective: Term, conditional: Term, side: int) -> Term:
    condition, branch = conditional.args[0], conditional.args[side]
    return rewrite(objective, lambda term: term.with_args([condition, branch, branch]) if term == conditional else None)


class Corners(System):
    """Each action's condition is the entry of a pool of equations that the param CHOICE names."""

    def __init__(self, model: Model, params: Params) -> None:
        super().__init__(model, params)
        self.surfaces = list(dict.fromkeys(term for cost in model.objectives for term in _surfaces(model, cost)))
        self.surface_count = sum(term.entries for term in self.surfaces)
        self.name = "corners " + " ".join(term.digest.hex() for term in self.surfaces)

    def residual(self, w: Array, params: Params) -> Array:
        values = super().residual(w, params)
        surfaces = self.functions.values(
            [(guarded(term), term.free) for term in self.surfaces], w[self.actions], params
        )
        pool = jnp.concatenate([values[self.actions], jnp.zeros(1), *(jnp.ravel(value) for value in surfaces)])
        return jnp.concatenate([pool[params[CHOICE]], values[self.actions.stop :]])

    def objectives(self, w: Array, params: Params) -> Array:
        """Steps may cross the edge of a domain, since the edge is what they aim at."""
        return jnp.zeros(1)

    @cached_property
    def odds(self) -> np.ndarray:
        """For each action, running shares of the surfaces that it can move; those that few others move count most."""
        z, size = starts(self, 4, np.random.default_rng(0)), self.model.size
        choice = np.repeat(size + 1 + np.arange(self.surface_count), len(z))[:, None] * np.ones(size, int)
        probes = self.lifted(np.tile(z, (self.surface_count, 1)))
        slopes = linearise(self, probes, {CHOICE: choice}).dense()[:, 0, :size]
        moves = (slopes != 0).reshape(self.surface_count, len(z), size).any(axis=1)
        weights = np.cumsum(moves / np.maximum(moves.sum(axis=1, keepdims=True), 1) + 1e-9, axis=0).T
        return weights / weights[:, -1:]

    def candidates(self, z: np.ndarray, rng: np.random.Generator) -> Roots:
        """The solutions reached from these actions, each by equations chosen at random."""
        count, size = z.shape
        lower, upper = self.row_bounds(None, count)
        held = rng.random(z.shape) < rng.uniform(0.1, 1.2, (count, 1))
        end = np.where((rng.random(z.shape) < 0.5) & np.isfinite(upper[:, :size]), upper[:, :size], lower[:, :size])
        bound = held & (rng.random(z.shape) < rng.choice([0.1, 0.3, 1.0], (count, 1))) & np.isfinite(end)
        pinned, surface = held & ~bound & (self.surface_count > 0), size + 1
        if self.surface_count:
            surface = surface + (rng.random((count, size, 1)) > self.odds).sum(axis=2)
        choice = np.select([bound, pinned], [size, surface], np.arange(size))
        lower[:, :size] = np.select([bound, pinned], [end, -np.inf], lower[:, :size])
        upper[:, :size] = np.select([bound, pinned], [end, np.inf], upper[:, :size])
        roots = newton(self, self.lifted(z), {CHOICE: choice}, (lower, upper), iterations=25)
        return roots.take(roots.converged)


@np.errstate(all="ignore")
def corner_points(found: Found, seed: int) -> Found:
    """The candidates that survive a sieve, as rows of the found system's w; the known points are tried on ties too."""
    system, rng, bounds = found.system, np.random.default_rng(seed), found.system.model.bounds()
    corners = Corners(system.model, system.params)
    known, count = found.w[:, : corners.size], min(STARTS * min(system.model.size, 6), SIEVE_WORK // system.work)
    if system.model.size > MOST_ACTIONS or corners.surface_count > MOST_EQUATIONS or count < STARTS:
        vertices = corners.lifted(feasible(system.model, np.array(bounds), bounds))
        w = _sieved(system, vertices[np.isfinite(vertices).all(axis=1) & (system.functions.rows == 0)])
        note = "The game is too large for its kinks, jumps and edges of domains to be examined one by one."
        return _as_found(found, w, np.ones(len(w), bool)).with_cap(note)
    first = corners.candidates(starts(system, count, rng), rng)
    w = _sieved(system, np.vstack([first.w, known]))
    if not len(w):
        return _as_found(found, w, np.ones(0, bool))
    near = np.resize(w[:, system.actions], (count, system.model.size))
    near += NUDGE * reach(system, near).max(axis=1, keepdims=True) * rng.uniform(-1, 1, near.shape)
    second = corners.candidates(feasible(system.model, near, bounds), rng)
    w = _sieved(system, np.vstack([w[:, : corners.size], second.w]))
    # A point on a continuum has close neighbours, or is reached by chance alone: once, and by singular equations.
    reached = np.vstack([first.w, first.w[first.regular], second.w, second.w[second.regular], known[found.isolated]])
    z, isolated = w[:, system.actions], np.zeros(len(w), bool)
    for row, length in enumerate(reach(system, z).max(axis=1)):
        gaps, misses = (np.abs(others[:, system.actions] - z[row]).max(axis=1) / length for others in (w, reached))
        isolated[row] = (misses < SAME).sum() > 1 and not ((gaps > SAME) & (gaps < 3 * NUDGE)).any()
    return within_limits(_as_found(found, w, isolated))


def _as_found(like: Found, w: np.ndarray, isolated: np.ndarray) -> Found:
    return Found(like.system, w, np.zeros(len(w)), isolated, np.zeros(len(w)), samples=like.samples)


def _sieved(system: System, w: np.ndarray) -> np.ndarray:
    """The distinct feasible rows that resist tiny moves. Each is tried rounded first, so that ties are exact."""
    z, rest = w[:, system.actions], w[:, system.actions.stop :]
    rounded = np.array([float(f"{value:.{DIGITS}g}") for value in z.ravel()]).reshape(z.shape)
    z, rest = np.vstack([np.where(np.abs(z) < 1e-15, 0.0, rounded), z]), np.vstack([rest, rest])
    lower, upper = system.model.bounds()
    w = np.hstack([z, rest, np.zeros((len(z), system.extra_count))])
    w = w[in_region(system, z) & ((z >= lower) & (z <= upper)).all(axis=1) & (np.abs(z) < 1e12).all(axis=1)]
    w = w[np.sort(np.unique(w[:, system.actions], axis=0, return_index=True)[1])]
    w = w[resists_nudges(system, w)] if len(w) else w
    return w[distinct(system, w)]

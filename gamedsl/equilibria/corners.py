"""Candidates where derivatives fail: on jumps, and on the edges of a function's domain.

At an equilibrium on a jump, each action either meets its own first-order condition, or is held by a bound or by the
jump, or is where the jump closes (as at Bertrand's price). Each start picks one such equation for each action, Newton
solves them, and the deviation search keeps what no small move improves.
"""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import Params
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.continua import NUDGE
from gamedsl.equilibria.deviations import resists_nudges
from gamedsl.equilibria.kinks import Blended, is_rough
from gamedsl.equilibria.merge import distinct, spread_out
from gamedsl.equilibria.newton import newton
from gamedsl.equilibria.search import Found, in_region, within_limits
from gamedsl.equilibria.starts import feasible, reach, starts
from gamedsl.model.evaluate import constant
from gamedsl.model.game import Model
from gamedsl.model.guard import guarded
from gamedsl.model.terms import Term, rewrite, walk

CHOICE = "~choice"
MOST_ACTIONS = 24
MOST_EQUATIONS = 400
STARTS = 768
MOST_SURVIVORS = 32
DIGITS = 13


def has_jumps(system: System) -> bool:
    return any(term.op == "where" and is_rough(term) for term in system.terms)


def has_corners(system: System) -> bool:
    """Whether the system's own solutions may leave equilibria out."""
    skipped = isinstance(system, Blended) and system.skipped
    return skipped or has_jumps(system) or any(_edge(system.model, term) is not None for term in system.terms)


def _edge(model: Model, term: Term) -> Term | None:
    """What is 0 on the edge of a root's domain."""
    if term.op not in ("sqrt", "pow") or not term.args[0].names("action"):
        return None
    if term.op == "pow" and term.args[1].symbols == {("param", name) for name in term.args[1].names("param")}:
        power = constant(term.args[1], model.params)
        return term.args[0] if np.any((power > 0) & (power % 1 != 0)) else None
    return term.args[0]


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

    def candidates(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows of w reached from these actions, each by equations chosen at random."""
        count, size = z.shape
        lower, upper = self.row_bounds(None, count)
        kind = rng.random(z.shape) / rng.uniform(0.5, 1.5, (count, 1))
        end = np.where(rng.random(z.shape) < 0.5, lower[:, :size], upper[:, :size])
        bound, pinned = (kind < 0.15) & np.isfinite(end), (kind >= 0.15) & (kind < 0.7) & (self.surface_count > 0)
        surface = size + 1 + rng.integers(max(self.surface_count, 1), size=z.shape)
        choice = np.select([bound, pinned], [size, surface], np.arange(size))
        lower[:, :size] = np.select([bound, pinned], [end, -np.inf], lower[:, :size])
        upper[:, :size] = np.select([bound, pinned], [end, np.inf], upper[:, :size])
        roots = newton(self, self.lifted(z), {CHOICE: choice}, (lower, upper), iterations=25)
        return roots.w[roots.converged]


@np.errstate(all="ignore")
def corner_points(found: Found, seed: int) -> Found:
    """The candidates that survive a sieve, as rows of the found system's w; the known points are tried on ties too."""
    system, rng = found.system, np.random.default_rng(seed)
    corners, nothing = Corners(system.model, system.params), Found.nothing(system, found.samples)
    if system.model.size > MOST_ACTIONS or corners.surface_count > MOST_EQUATIONS:
        vertices = corners.lifted(feasible(system.model, np.array(system.model.bounds()), system.model.bounds()))
        w = vertices[np.isfinite(vertices).all(axis=1)] if not system.functions.rows else vertices[:0]
        w = _sieved(system, np.vstack([w, found.w[:, : corners.size]]))
        note = "The game is too large for its kinks, jumps and edges of domains to be examined one by one."
        return Found(system, w, np.zeros(len(w)), np.ones(len(w), bool), np.zeros(len(w))).with_cap(note)
    w = _sieved(system, np.vstack([corners.candidates(starts(system, STARTS, rng), rng), found.w[:, : corners.size]]))
    if not len(w):
        return nothing
    if len(w) > MOST_SURVIVORS:
        w = w[spread_out(w[:, system.actions], MOST_SURVIVORS)]
    z = w[:, system.actions]
    lengths = reach(system, z).max(axis=1, keepdims=True)
    near = np.resize(z, (STARTS, z.shape[1])) + NUDGE * np.resize(lengths, (STARTS, 1)) * rng.uniform(
        -1, 1, (STARTS, z.shape[1])
    )
    neighbours = _sieved(system, corners.candidates(feasible(system.model, near, system.model.bounds()), rng))
    gaps = np.abs(z[:, None] - np.vstack([w, neighbours])[:, system.actions]).max(axis=2) / lengths
    isolated = ~((gaps > 1e-7) & (gaps < 3 * NUDGE)).any(axis=1)
    return within_limits(replace(nothing, w=w, error=np.zeros(len(w)), isolated=isolated, blur=np.zeros(len(w))))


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

"""Newton from many starts: the distinct solutions of a system, and which of them lie on a continuum."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from gamedsl import limits, progress
from gamedsl.equilibria.conditions import SEARCH_ALLOWANCE, System
from gamedsl.equilibria.finding.continua import examine, zeroed
from gamedsl.equilibria.finding.flow import flow
from gamedsl.equilibria.finding.linearise import is_dense, is_small, linearise
from gamedsl.equilibria.finding.merge import distinct, spread_out
from gamedsl.equilibria.finding.newton import FEW_UNKNOWNS, ITERATIONS, Roots, newton
from gamedsl.equilibria.finding.pivoting import pivoted_starts
from gamedsl.equilibria.finding.starts import feasible, first_start, reach, starts, starts_near, usual_sizes

FIRST_STARTS = 256
SEARCH_WORK = 400_000
STARTS_PER_POINT = 8
BRIEF = 12  # iterations
BESIDE = 0.1
PACES = (0.6, 0.85)  # of the flow: quick suits convex games, and slow leaves saddles more surely


@dataclass(frozen=True, eq=False)
class Found:
    system: System
    w: np.ndarray
    error: np.ndarray
    isolated: np.ndarray
    blur: np.ndarray  # relative distance within which rounding hides the root
    notes: tuple[str, ...] = ()
    capped: bool = False  # a limit ended the search while it was still finding points
    flowed: bool = False  # the learning flow has been followed
    samples: int = 6  # how many points stand for all continua

    @classmethod
    def nothing(cls, system: System, samples: int = 6) -> "Found":
        return cls(system, np.zeros((0, system.size)), np.zeros(0), np.zeros(0, bool), np.zeros(0), samples=samples)

    @property
    def z(self) -> np.ndarray:
        return self.w[:, self.system.actions]

    @property
    def lower(self) -> np.ndarray:
        return self.system.region[0]

    @property
    def upper(self) -> np.ndarray:
        return self.system.region[1]

    def take(self, rows: np.ndarray) -> "Found":
        return replace(self, w=self.w[rows], error=self.error[rows], isolated=self.isolated[rows], blur=self.blur[rows])

    def joined(self, other: "Found") -> "Found":
        pairs = (self.w, other.w), (self.error, other.error), (self.isolated, other.isolated), (self.blur, other.blur)
        w, error, isolated, blur = map(np.concatenate, pairs)
        return replace(self, w=w, error=error, isolated=isolated, blur=blur)

    def with_cap(self, note: str) -> "Found":
        return replace(self, capped=True, notes=tuple(dict.fromkeys([*self.notes, note])))


def start_budget(system: System) -> int:
    """How many starts one round can afford."""
    effort = system.size**2 * (1 + system.size / 30) + system.work * system.size / 8
    return int(np.clip(SEARCH_WORK / effort, 4 if is_small(system) else 2, FIRST_STARTS))


def search(system: System, seed: int = 0, thorough: bool = True, samples: int = 6) -> Found:
    """Rounds of starts go on while they find new points. Unless `thorough`, the first point found is enough."""
    rng = np.random.default_rng(seed)
    found = first_round(system, rng, thorough, samples)
    return further_rounds(found, rng) if thorough or not len(found.w) else found


@np.errstate(all="ignore")
def first_round(system: System, rng: np.random.Generator, thorough: bool = True, samples: int = 6) -> Found:
    found, system.allowance = Found.nothing(system, samples), max(SEARCH_ALLOWANCE, 400.0 * system.work)
    if not is_dense(system) and system.prices.stop - system.sums.start > FEW_UNKNOWNS:
        # Among so many constraints, guesses of the active set go round in circles unless they begin near the truth.
        found = attractors(found, rng)
        if len(found.w):
            return found
    if system.size > FEW_UNKNOWNS:
        found = including(system, found, pivoted_starts(system, rng))
    if not thorough and not len(found.w):
        first = newton(system, system.lifted(first_start(system.model, system.region)[None], rng))
        if (first.converged & ~first.flat).all():
            found = replace(found, w=first.w, error=first.error, isolated=np.ones(1, bool), blur=30 * first.error)
            return found.take(in_region(system, found.z))
    if len(found.w) and not (thorough and is_small(system)):
        return found
    count = start_budget(system)
    # Where starts are plentiful, slow ones can wait for the further rounds.
    iterations = BRIEF if thorough and count == FIRST_STARTS else ITERATIONS
    begun = system.lifted(starts(system, count, rng), rng)
    found = including(system, found, begun, hasty=True, iterations=iterations)
    if not len(found.w) and iterations == BRIEF:
        found = including(system, found, begun, hasty=True)
    return found if len(found.w) else attractors(found, rng)


@np.errstate(all="ignore")
def further_rounds(found: Found, rng: np.random.Generator) -> Found:
    """Each has twice the starts of the last: half of them anywhere, and half around the points that are known."""
    system, first = found.system, start_budget(found.system)
    if not is_small(system) and len(found.w) <= 1:
        return found
    if is_small(system) and first < FIRST_STARTS:
        found = attractors(found, rng)
    rounds = 1 if not is_small(system) else 5 if system.size <= FEW_UNKNOWNS and found.isolated.all() else 3
    tried = first
    for count in (first * 2**doublings for doublings in range(rounds)):
        progress.report("searching", tried, first * 2**rounds)
        known, tried = _progress(found), tried + count
        near = starts_near(system, found.z, count // 2, rng) if len(found.w) else starts(system, count // 2, rng)
        begun = _priced(system, np.vstack([near, starts(system, count // 2, rng)]), rng)
        found = including(system, found, begun, hasty=len(found.w) > 0)
        if found.capped or (_progress(found) == known and tried >= STARTS_PER_POINT * (known - 1)):
            return found
    return found.with_cap(f"The search stopped after {tried:,} starts, while they were still finding new points.")


def _progress(found: Found) -> int:
    """It grows with the first point, and with each isolated one."""
    return int(found.isolated.sum()) + (len(found.w) > 0)


def _priced(system: System, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of w, half of them with random multipliers: from 0, Newton sees no curvature in the constraints."""
    w = system.lifted(z, rng)
    if system.functions.rows:
        sizes = np.nan_to_num(linearise(system, w).units.lengths[:, system.prices], posinf=0.0)
        w[:, system.prices] = sizes * rng.standard_normal(sizes.shape) * (rng.random((len(w), 1)) < 0.5)
    return w


def _in_domain(system: System, w: np.ndarray) -> np.ndarray:
    """Rows at which a cost is undefined, drawn towards the least or the greatest actions until it is not."""
    lower, upper = system.region
    least = np.clip(0.0, lower, upper)
    given, w, rows = w[:, system.actions], w.copy(), np.arange(len(w))
    for corner, share in itertools.product((least, np.where(np.isfinite(upper), upper, least)), (0.3, 0.03, 1e-4)):
        if not len(rows := rows[~linearise(system, w[rows]).defined]):
            break
        w[rows, system.actions] = feasible(system.model, corner + share * (given[rows] - corner), system.region)
    return w


def attractors(found: Found, rng: np.random.Generator) -> Found:
    """With the points to which the learning flow leads."""
    if found.flowed:
        return found
    system, found = found.system, replace(found, flowed=True)
    begun = _in_domain(system, system.lifted(starts(system, min(start_budget(system), 32), rng), rng))
    if is_small(system):
        return including(system, found, flow(system, begun, np.resize(PACES, len(begun))))
    for start, pace in zip(begun, PACES, strict=False):
        known, found = len(found.w), including(system, found, flow(system, start[None], np.array([pace])))
        if len(found.w) > known:
            break
    return found


def including(system: System, found: Found, w: np.ndarray, hasty: bool = False, iterations: int = ITERATIONS) -> Found:
    """With the solutions that Newton reaches from these rows, of w or of z alone. Known points keep their order."""
    if not len(w):
        return found
    w = w if w.shape[1] == system.size else system.lifted(w)
    found = _with_roots(found, newton(system, w, iterations=iterations, hasty=hasty))
    if system.allowance < 0:
        return found.with_cap("The search used up its budget of work. A `start` near an equilibrium would help it.")
    return found


@np.errstate(all="ignore")
def polished(system: System, z: np.ndarray) -> tuple[Found, np.ndarray]:
    """The solution beside each row of actions, unmerged, and the numbers of the rows that have one."""
    roots = newton(system, system.lifted(z))
    beside = (np.abs(roots.w[:, system.actions] - z) <= BESIDE * np.maximum(reach(system, z), 1.0)).all(axis=1)
    rows = np.flatnonzero(roots.converged & beside)
    found, genuine = _examined(Found.nothing(system), roots.take(rows))
    return found.take(genuine), rows[genuine]


@np.errstate(all="ignore")
def _with_roots(found: Found, roots: Roots) -> Found:
    system, known = found.system, len(found.w)
    rows = np.flatnonzero(roots.converged & in_region(system, roots.w[:, system.actions]))
    roots = roots.take(rows[np.argsort(roots.error[rows], kind="stable")])
    fresh = distinct(system, np.vstack([found.w, roots.w]), np.append(found.blur, 30 * roots.error), known)
    new, genuine = _examined(found, roots.take(fresh[known:] - known))
    both = found.joined(new.take(genuine))
    if known and found.isolated.all() and not both.isolated.all():
        # A point found earlier may be the end of this continuum.
        both.isolated[:known] = _examined(both, newton(system, found.w))[0].isolated
    found = within_limits(both.take(distinct(system, both.w, both.blur, known)))
    system.usual_sizes = usual_sizes(system, found.z[found.isolated])
    return found


def _examined(found: Found, roots: Roots) -> tuple[Found, np.ndarray]:
    """The roots with what nudges show of them, and which of them are genuine."""
    if not len(roots.w):
        return Found.nothing(found.system), np.zeros(0, bool)
    system, sliding = found.system, found.w[~found.isolated]
    examined = examine(system, roots, sliding)
    if not np.array_equal(w := zeroed(system, roots.w, ~examined.isolated), roots.w):
        examined = examine(system, replace(roots, w=w), sliding)
    # Steps that creep towards a pole at 0 end on it.
    is_genuine = examined.genuine & (linearise(system, w).defined if (w == 0).any() else True)
    return Found(system, w, roots.error, examined.isolated, examined.blur), is_genuine


def in_region(system: System, z: np.ndarray) -> np.ndarray:
    lower, upper = system.region
    return np.all((z >= lower - 1e-9 * np.abs(lower)) & (z <= upper + 1e-9 * np.abs(upper)), axis=1)


def within_limits(found: Found) -> Found:
    keep = found.isolated.copy()
    if not keep.all():
        sliding = np.flatnonzero(~keep)
        keep[sliding[spread_out(found.z[sliding], found.samples)]] = True
    most = max(8, min(limits.POINTS, limits.POINT_NUMBERS // found.system.size**2))
    found = found.take(keep)
    if found.isolated.sum() > most and not found.capped:
        return found.take(np.sort(np.argsort(np.abs(found.z).max(axis=1), kind="stable")[:most])).with_cap(
            f"The search stopped at {most:,} points, and the game has more."
        )
    return found

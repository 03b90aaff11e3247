"""The distinct solutions known so far, and how the ends of Newton's runs join them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gamedsl import limits
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.continua import examine, zeroed
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.merge import distinct, spread_out
from gamedsl.equilibria.finding.newton import ITERATIONS, Roots, newton
from gamedsl.equilibria.finding.starts import reach, usual_sizes
from gamedsl.equilibria.solution import Point

BESIDE = 0.1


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

    def new_among(self, other: "Found") -> "Found":
        """The other's distinct solutions that are not among these."""
        both, known = self.joined(other), len(self.w)
        return both.take(distinct(self.system, both.w, both.blur, known)[known:])

    def with_cap(self, note: str) -> "Found":
        return replace(self, capped=True, notes=tuple(dict.fromkeys([*self.notes, note])))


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


def judged_beside(system: System, z: np.ndarray, judge: Callable[[Found], list[Point]]) -> list[Point | None]:
    """The verdict on the solution beside each row of actions, or None where there is none."""
    found, rows = polished(system, z)
    by_row = dict(zip(rows.tolist(), judge(found), strict=True))
    return [by_row.get(row) for row in range(len(z))]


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

"""The solutions of the first-order conditions in many cells of a grid at once.

Each cell gets starts of its own, and every new root is then tried in the neighbouring cells. So a root that one start
in a thousand reaches is still found wherever it exists.
"""

from dataclasses import dataclass, fields

import numpy as np

from gamedsl.equilibria.conditions import System, Varied, rows_of
from gamedsl.equilibria.finding.continua import SATURATING
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.equilibria.finding.starts import starts
from gamedsl.equilibria.judging.stability import active_sets
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import varied_params
from gamedsl.sweep.monotone import monotonicity
from gamedsl.sweep.sprint import can_sprint, sprint

SPRINT_STARTS = 32  # for each cell
SPRINT_CELLS = 300  # fewer do not repay the compilation
POOL = 1024
SAME = 1e-6
MOST_ROOTS = 64  # in one cell; beyond that it is searched on its own
MOST_ROUNDS = 40
LEAPS = (1, 3, 9, 27)  # cells
RARE = 2  # new roots a cell


@dataclass(frozen=True, eq=False)
class Located:
    """Roots, each with the number of its cell."""

    cell: np.ndarray
    w: np.ndarray
    error: np.ndarray
    regular: np.ndarray

    def take(self, rows: np.ndarray) -> "Located":
        return Located(*(getattr(self, part.name)[rows] for part in fields(self)))

    def joined(self, other: "Located") -> "Located":
        return Located(
            *(np.concatenate([getattr(self, part.name), getattr(other, part.name)]) for part in fields(self))
        )


def cell_starts(system: System, cells: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` starts for each cell in turn. Neighbours get different ones."""
    rng = np.random.default_rng(seed)
    pool = system.lifted(starts(system, POOL if system.size <= 1000 else 16, rng), rng)
    return pool[(cells[:, None] * (count + 1) + np.arange(count)).ravel() % len(pool)]


class Search:
    """Over a run of neighbouring cells, numbered from 0 within it."""

    def __init__(self, system: System, grid: Grid, cells: range, seed: int) -> None:
        self.system, self.grid, self.seed = system, grid, seed
        self.cells = np.arange(cells.start, cells.stop)
        self.varied: Varied = varied_params(system.model, grid, grid.values(self.cells))
        self.sprints = can_sprint(system) and grid.size >= SPRINT_CELLS
        self.saturates = any(term.op in SATURATING and term.names("action") for term in system.terms)
        self.known = Located(np.zeros(0, int), np.zeros((0, system.size)), np.zeros(0), np.zeros(0, bool))

    @np.errstate(all="ignore")
    def roots(self, hints: tuple[np.ndarray, np.ndarray] | None = None, effort: int = 1) -> Located:
        """`hints` are further starts, with their cells. `effort` counts rounds of `solve`'s starts, in all."""
        everywhere = np.arange(len(self.cells))
        if self.sprints:
            self._add(np.repeat(everywhere, SPRINT_STARTS), self._starts(everywhere, SPRINT_STARTS))
        if hints is not None:
            self._add(*hints)
        self._careful(everywhere, effort * start_budget(self.system))
        self._spread(self.known)
        if len(empty := np.setdiff1d(everywhere, self.known.cell)):
            self._spread(self._careful(empty, max(2 * len(empty), start_budget(self.system))))
        return self.known

    def _starts(self, cells: np.ndarray, count: int) -> np.ndarray:
        return cell_starts(self.system, self.cells[cells], count, self.seed)

    def _careful(self, cells: np.ndarray, count: int) -> Located:
        """The damped solver, from this many starts spread over the cells."""
        chosen = cells[np.linspace(0, len(cells) - 1, count).round().astype(int)]
        begun = cell_starts(self.system, np.zeros(1, int), count, self.seed + 1 + len(self.known.cell))
        return self._add(chosen, begun, carefully=True)

    def _spread(self, new: Located) -> None:
        """Leaps let a root cross the run in few rounds. While many roots are new, they would only repeat each other."""
        strides = np.unique([1, self.grid.shape[-1] if len(self.grid.axes) > 1 else 1])
        for turn in range(MOST_ROUNDS):
            crowded = np.bincount(self.known.cell, minlength=len(self.cells)) > MOST_ROOTS
            new = new.take(np.flatnonzero(new.regular & ~crowded[new.cell]))
            is_rare = turn > 0 and len(new.cell) <= RARE * len(self.cells)
            offsets = np.outer(LEAPS if is_rare else [1], strides).ravel()
            cells = new.cell[:, None] + np.concatenate([offsets, -offsets])
            rows, columns = np.nonzero((cells >= 0) & (cells < len(self.cells)) & ~crowded.take(cells, mode="clip"))
            if not len(rows):
                return
            new = self._add(cells[rows, columns], new.w[rows])

    def _add(self, cells: np.ndarray, w: np.ndarray, carefully: bool = False) -> Located:
        """Keeps the new roots that these starts lead to, and returns them."""
        if self.sprints and not carefully and len(w):
            rows, w = sprint(self.system, w, rows_of(self.varied, cells))
            new = self._unknown(cells[rows], w)
            cells, w = cells[rows][new], w[new]
        if not len(w):
            return self.known.take(np.zeros(0, int))
        ends = newton(self.system, w, rows_of(self.varied, cells))
        found = Located(cells, ends.w, ends.error, ends.regular & ~ends.flat)
        # Where a cost has faded to nothing, its gradient is 0 by underflow alone.
        found = found.take(np.flatnonzero(ends.converged & ~(ends.flat & self.saturates)))
        found = found.take(self._unknown(found.cell, found.w))
        doubted = np.flatnonzero(~found.regular)
        found.regular[doubted] = self._only_touch_bounds(found.take(doubted))
        self.known = self.known.joined(found)
        return found

    def _only_touch_bounds(self, roots: Located) -> list[bool]:
        """Newton doubts a root that rests on a bound without force, as an action that has no effect does."""
        if not len(roots.w) or self.system.extra_count:
            return [False] * len(roots.w)
        linear = linearise(self.system, roots.w, rows_of(self.varied, roots.cell))
        sides, held = active_sets(linear)
        touching, actions = ((sides != 0) & ~held).any(axis=1), (~held[:, self.system.actions]).sum(axis=1)
        return [
            bool(touching[row]) and monotonicity(linear.block(row, np.flatnonzero(~held[row])), actions[row]) > 0
            for row in range(len(roots.w))
        ]

    def _unknown(self, cells: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The rows that repeat neither a known root nor each other. Each round keeps one more in every cell."""
        known = len(self.known.cell)
        cells, w = np.concatenate([self.known.cell, cells]), np.vstack([self.known.w, w])
        places = np.ascontiguousarray(w.T if self.system.extras_identify else w.T[self.system.actions])
        waiting, kept = np.arange(len(w)), [np.zeros(0, int)]
        while len(waiting):
            first, own = np.full(len(self.cells), -1), cells[waiting]
            first[own[::-1]] = waiting[::-1]
            kept.append(first[first >= known])
            centres = places[:, first]
            radii = SAME * np.abs(centres) + 1e-13 * np.abs(centres).max(axis=0) + 1e-14
            waiting = waiting[(np.abs(places[:, waiting] - centres[:, own]) > radii[:, own]).any(axis=0)]
        return np.sort(np.concatenate(kept)) - known

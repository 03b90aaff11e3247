"""The judged points of a run of cells: all in one batch where that is sound, and otherwise by `solve`, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gamedsl.equilibria.conditions import System, rows_of
from gamedsl.equilibria.finding.linearise import is_dense, linearise
from gamedsl.equilibria.finding.merge import distinct
from gamedsl.equilibria.judging.deviations import Replies
from gamedsl.equilibria.judging.judge import verdicts
from gamedsl.equilibria.judging.stability import active_sets, spectra_arrays
from gamedsl.equilibria.nonsmooth.corners import has_corners
from gamedsl.equilibria.nonsmooth.kinks import on_kinks
from gamedsl.equilibria.solution import Point, ranked
from gamedsl.equilibria.solve import judge, solve, system_of
from gamedsl.language.check import Checked
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import Values, game_at, in_search, outcome_of, values_at
from gamedsl.sweep.cluster import Portable
from gamedsl.sweep.convex import convex_throughout
from gamedsl.sweep.roots import MOST_ROOTS, Located, Search

FEW_CELLS = 64  # up to here each cell gets all of `solve`, its proofs included
CHUNK_NUMBERS = 400_000
CHUNK_CELLS = 4096
CONJECTURAL_CELLS = 256
HINT_BLUR = 5e-5  # the relative error of a point that is read off a branch


@dataclass(frozen=True, eq=False)
class Table:
    """Judged points as arrays with one row each, in the order of their cells."""

    cell: np.ndarray
    w: np.ndarray
    error: np.ndarray
    verdict: np.ndarray
    stability: np.ndarray
    eigenvalues: np.ndarray  # filled up with NaN
    sides: np.ndarray
    on_kink: np.ndarray
    values: Values
    replies: Replies | None  # None where convexity proves every verdict

    def point(self, system: System, row: int) -> Point:
        model, z, eigenvalues = system.model, self.w[row, system.actions], self.eigenvalues[row]
        return Point(
            **vars(outcome_of(model, self.w[:, system.actions], self.values).row(row)),
            w=self.w[row],
            verdict=self.verdict[row].decode(),
            stability=self.stability[row].decode(),
            eigenvalues=eigenvalues[~np.isnan(eigenvalues)],
            residual=float(self.error[row]),
            proved=self.replies is None,
            deviation=self.replies.deviation(system, row, z) if self.replies else None,
            multipliers=tuple(self.values["multipliers"][part.name][row] for part in model.constraints),
            active=self.sides[row],
            on_kink=bool(self.on_kink[row]),
        )


@dataclass(frozen=True, eq=False)
class Chunk:
    start: int
    stop: int
    table: Table | None
    alone: dict[int, tuple[Point, ...]]  # the cells that were solved on their own
    notes: dict[str, int]  # each with the first cell that gave it

    def points(self, system: System, cell: int) -> list[Point]:
        if cell in self.alone or not self.table:
            return list(self.alone.get(cell, ()))
        rows = range(*np.searchsorted(self.table.cell, [cell, cell + 1]))
        return list(ranked(self.table.point(system, row) for row in rows))

    @property
    def rows(self) -> int:
        """In a CSV file: one for each point, and one for a cell that has none."""
        cells = np.concatenate([cells for cells, _, _ in self.kinds()])
        return int(np.bincount(cells - self.start, minlength=self.stop - self.start).clip(1).sum())

    def kinds(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """In parts: each point's cell, verdict and stability."""
        if self.table:
            yield self.table.cell, self.table.verdict, self.table.stability
        listed = [(cell, point.verdict, point.stability) for cell, points in self.alone.items() for point in points]
        cells, judged, stabilities = np.array(listed, "S").reshape(-1, 3).T
        yield cells.astype(int), judged, stabilities

    def solutions(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each isolated point's cell, and its unknowns."""
        if self.table:
            yield from zip(self.table.cell.tolist(), self.table.w, strict=True)
        yield from ((cell, point.w) for cell, points in self.alone.items() for point in points if point.isolated)


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. The game has the params of the middle cell."""

    portable: Portable
    grid: Grid
    cells: range
    seed: int
    hints: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)  # cells, and rows of w near roots


def is_batched(system: System, grid: Grid) -> bool:
    """Whether Newton's method finds every kind of point, and one program serves every cell."""
    model = system.model
    ends = [end for action in model.actions for end in action.search or ()]
    moves_region = any(end.names("param") & grid.moved(model) for end in ends)
    plain = not (model.leads.any() or system.extras_identify or has_corners(system)) and system.expectation.exact
    return plain and is_dense(system) and grid.size > FEW_CELLS and not (moves_region or grid.reshapes(model))


def cells_per_chunk(system: System, grid: Grid) -> int:
    most = CONJECTURAL_CELLS if system.model.is_conjectural else CHUNK_CELLS
    return int(np.clip(CHUNK_NUMBERS // system.size**2, 16, most)) if is_batched(system, grid) else 1


@np.errstate(all="ignore")
def solved(job: Job) -> Chunk:
    game, grid, first = job.portable.game, job.grid, job.cells.start
    system, table, alone, doubtful = system_of(game.model), None, {}, list(job.cells)
    cells, w = job.hints or (np.zeros(0, int), np.zeros((0, system.size)))
    if is_batched(system, grid):
        search = Search(system, grid, job.cells, job.seed)
        roots = search.roots((cells - first, w))
        roots = roots.take(np.flatnonzero(in_search(game.model, roots.w[:, system.actions])))
        odd = np.bincount(roots.cell, minlength=len(job.cells)) > MOST_ROOTS
        odd[roots.cell[~roots.regular]] = True
        cells, w, doubtful = first + roots.cell, roots.w, (first + np.flatnonzero(odd)).tolist()
        plain = np.flatnonzero(~odd[roots.cell])
        if game.model.is_conjectural:  # the second-order test takes one game at a time
            for cell in np.unique(cells[plain]).tolist():
                points = judge(game_at(game, grid, grid.values(cell)), w[cells == cell, system.actions])
                alone[cell] = ranked(filter(None, points))
        elif len(plain):
            table = _judged(search, roots.take(plain[np.argsort(cells[plain], kind="stable")]))
    notes: dict[str, int] = {}
    for cell in doubtful:
        alone[cell], own_notes = _alone(game_at(game, grid, grid.values(cell)), w[cells == cell], job.seed)
        notes = dict.fromkeys(own_notes, cell) | notes
    return Chunk(first, job.cells.stop, table, alone, notes)


def _alone(game: Checked, hints: np.ndarray, seed: int) -> tuple[tuple[Point, ...], tuple[str, ...]]:
    """What `solve` finds, and what it missed of the rows of w that branches and neighbouring cells suggest."""
    solution, system = solve(game, seed=seed), system_of(game.model)
    points = list(solution.points)

    def unknown(w: np.ndarray) -> np.ndarray:
        both = np.vstack([*(point.w for point in points), w])
        rows = distinct(system, both, np.full(len(both), HINT_BLUR), len(points))[len(points) :] - len(points)
        return rows[in_search(game.model, w[rows, system.actions])]

    if len(hints) and not solution.coverage.complete and all(point.isolated for point in points):
        missed = hints[unknown(hints[:MOST_ROOTS]), system.actions]
        if len(missed) and (found := [point for point in judge(game, missed) if point]):
            points.extend([found[row] for row in unknown(np.array([point.w for point in found]))])
    return ranked(points), solution.notes


def _judged(search: Search, roots: Located) -> Table:
    system, varied = search.system, rows_of(search.varied, roots.cell)
    linear, convex = linearise(system, roots.w, varied), convex_throughout(system.model, search.grid)
    judged, (eigenvalues, stability, _) = verdicts(linear, convex), spectra_arrays(linear)
    return Table(
        cell=search.cells[roots.cell],
        w=roots.w,
        error=roots.error,
        verdict=judged.verdict.astype("S"),
        stability=stability.astype("S"),
        eigenvalues=eigenvalues,
        sides=active_sets(linear)[0].astype(np.int8),
        on_kink=on_kinks(system, roots.w),
        values=values_at(system, roots.w, varied),
        replies=None if convex.all() else judged.replies,
    )

"""The entry point: the equilibria at every cell of a grid of params, and over one range the events between them."""

import bisect
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from gamedsl import progress
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.solve import check_options, system_of
from gamedsl.errors import GameError
from gamedsl.language.check import Checked
from gamedsl.sweep.axes import Grid, read_grid
from gamedsl.sweep.cells import central_game
from gamedsl.sweep.chunks import Chunk, Job, cells_per_chunk, solved
from gamedsl.sweep.cluster import Portable, mapping
from gamedsl.sweep.diagram import Diagram
from gamedsl.sweep.journal import Journal
from gamedsl.sweep.results import Sample, Sweep


def sweep(
    game: Checked,
    vary: Mapping[str, Any] | None = None,
    /,
    *,
    points: int | None = None,
    out: str | Path | None = None,
    scheduler: Any = None,
    seed: int = 0,
    **ranges: Any,
) -> Sweep:
    """A tuple is a range and a list is a list of values. `vary` serves names that cannot be keywords: `limit[1]`."""
    check_options(None, seed)
    if set(vary or {}) & set(ranges):
        raise GameError("give each varied param once, as a keyword or in a mapping", remedy="Write `c=(0, 1)`.")
    if not isinstance(out, str | Path | None):
        raise GameError(f"`out` must be a path, not {type(out).__name__}")
    grid = read_grid(game, {**(vary or {}), **ranges}, points)
    central = central_game(game, grid)
    system = system_of(central.model)
    journal = None if out is None else Journal(out, _identity(game, grid, seed), partial(_records, system, grid))
    followed = len(grid.axes) == 1 and grid.axes[0].continuous and not grid.reshapes(game.model)
    chunks: list[Chunk] = list(journal.chunks) if journal else []
    with mapping(scheduler) as mapped:
        diagram = Diagram(system, grid, seed) if followed else None
        jobs = _jobs(Portable.of(central), system, grid, seed, diagram, chunks[-1].stop if chunks else 0)
        for chunk in mapped(solved, jobs):
            chunks.append(chunk)
            if journal:
                journal.add(chunk)
            progress.report("sweeping", chunk.stop, grid.size)
    if diagram:
        diagram.follow((grid.axes[0].values[cell], w) for chunk in chunks for cell, w in chunk.solutions())
    events, branches, notes = (diagram.events(), diagram.branches(), diagram.notes()) if diagram else ((), (), [])
    if journal:
        journal.finish()
    kinds = [part for chunk in chunks for part in chunk.kinds()]
    cells, verdicts, stabilities = map(np.concatenate, zip(*kinds, strict=True))
    samples, notes = Samples(system, grid, chunks), _notes(grid, chunks) + notes
    return Sweep(game.model, grid, samples, cells, verdicts, stabilities, events, branches, tuple(notes))


def _jobs(game: Portable, system: System, grid: Grid, seed: int, diagram: Diagram | None, done: int) -> Iterator[Job]:
    width, crossings = cells_per_chunk(system, grid), diagram.crossings() if diagram else None
    for start in range(done, grid.size, width):
        cells, hints = range(start, min(start + width, grid.size)), None
        if crossings:
            within = (crossings[0] >= cells.start) & (crossings[0] < cells.stop)
            hints = crossings[0][within], crossings[1][within]
        yield Job(game, grid, cells, seed, hints)


def _identity(game: Checked, grid: Grid, seed: int) -> str:
    """Of all that the samples depend on."""
    model = game.model
    definitions = [(name, term.digest) for name, term in model.definitions.items()]
    digest = hashlib.sha256(repr((version("gamedsl"), model.digest, definitions, grid.key, grid.shape, seed)).encode())
    for values in (*model.params.values(), *(axis.values for axis in grid.axes)):
        digest.update(values.tobytes())
    return digest.hexdigest()


def _records(system: System, grid: Grid, chunk: Chunk) -> Iterator[dict[str, Any]]:
    cells = range(chunk.start, chunk.stop)
    for cell, values in zip(cells, grid.values(cells), strict=True):
        yield from Sample(grid.named(values), chunk.points(system, cell)).records()


def _notes(grid: Grid, chunks: list[Chunk]) -> list[str]:
    """Notes that differ only in their figures are given once."""
    firsts: dict[str, str] = {}
    for chunk in chunks:
        for note, cell in chunk.notes.items():
            firsts.setdefault(
                "".join(filter(str.isalpha, note))[:40], f"First at {grid.text(grid.values(cell))}: {note}"
            )
    return list(firsts.values())


class Samples(Sequence[Sample]):
    """A large grid holds its points as arrays, and builds a sample only when it is read."""

    def __init__(self, system: System, grid: Grid, chunks: list[Chunk]) -> None:
        self.system, self.grid, self.chunks = system, grid, chunks

    def __len__(self) -> int:
        return self.grid.size

    def __getitem__(self, index: Any) -> Any:
        cell = range(len(self))[index]
        if isinstance(cell, range):
            return [self[number] for number in cell]
        chunk = self.chunks[bisect.bisect_right(self.chunks, cell, key=lambda chunk: chunk.stop)]
        return Sample(self.grid.named(self.grid.values(cell)), chunk.points(self.system, cell))

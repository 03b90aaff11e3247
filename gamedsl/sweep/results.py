"""The answers of `sweep` and of `run --vary`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gamedsl.dynamics.runs import STATUSES, RuleRuns, Run, Runs
from gamedsl.equilibria.solution import Point
from gamedsl.model.game import Model
from gamedsl.results import AtOutcome, Outcome, Result, plain
from gamedsl.sweep.axes import Grid

Kind = Literal["fold", "hopf", "branch", "bound"]


@dataclass(frozen=True, eq=False)
class Sample:
    params: dict[str, float]
    points: list[Point]

    def to_dict(self) -> dict[str, Any]:
        return plain({"params": self.params, "points": self.points})

    def records(self) -> Iterator[dict[str, Any]]:
        """A sample without points has a row too, with no verdict."""
        for row in [point.record() for point in self.points] or [{"verdict": None}]:
            yield _with_params(self.params, row)


@dataclass(frozen=True, eq=False)
class Event(AtOutcome):
    kind: Kind
    params: dict[str, float]
    outcome: Outcome
    description: str  # in plain words: "q2 meets its lower bound"

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "params": self.params, **self.outcome.to_dict(), "description": self.description}


@dataclass(frozen=True, eq=False)
class Branch:
    """A smooth stretch of a curve of solutions, in the order in which it was followed."""

    values: np.ndarray  # of the varied param
    z: np.ndarray  # one row a value
    stability: np.ndarray  # one word for each stretch between two neighbouring values

    def to_dict(self, model: Model) -> dict[str, Any]:
        return plain({"values": self.values, "actions": model.unflatten(self.z), "stability": self.stability})


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    model: Model
    grid: Grid
    samples: Sequence[Sample]  # one a cell of the grid, each built when it is read
    cells: np.ndarray  # for each point of each sample, its cell, …
    verdicts: np.ndarray  # … its verdict, as bytes, …
    stabilities: np.ndarray  # … and its stability
    events: tuple[Event, ...] = ()
    branches: tuple[Branch, ...] = ()
    notes: tuple[str, ...] = ()

    def counts(self, verdict: str | None = None, stability: str | None = None) -> np.ndarray:
        """How many points of a kind each sample has, shaped like the grid."""
        chosen = np.ones(len(self.cells), bool)
        for wanted, words in ((verdict, self.verdicts), (stability, self.stabilities)):
            chosen &= wanted is None or words == wanted.encode()
        return np.bincount(self.cells[chosen], minlength=self.grid.size).reshape(self.grid.shape)

    def to_dict(self) -> dict[str, Any]:
        return {
            "samples": [sample.to_dict() for sample in self.samples],
            "events": plain(self.events),
            "branches": [branch.to_dict(self.model) for branch in self.branches],
            "notes": list(self.notes),
        }

    def records(self) -> Iterator[dict[str, Any]]:
        return (row for sample in self.samples for row in sample.records())


@dataclass(frozen=True, eq=False, repr=False)
class RunMap(Result):
    """How learning ends in each cell. The arrays have the axes (rule, *grid.shape, start)."""

    model: Model
    grid: Grid
    blocks: tuple[tuple[RuleRuns, ...], ...]  # for each rule, its runs by cell and start: in one block, or one a cell
    varies_rate: bool

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(blocks[0].rule for blocks in self.blocks)

    @cached_property
    def status(self) -> np.ndarray:
        return np.array(STATUSES)[self._gathered("codes")]

    @cached_property
    def steps(self) -> np.ndarray:
        return self._gathered("steps")

    def _gathered(self, name: str) -> np.ndarray:
        rows = [getattr(block, name) for blocks in self.blocks for block in blocks]
        return np.concatenate(rows).reshape(len(self.blocks), *self.grid.shape, -1)

    def share(self, status: str = "converged") -> np.ndarray:
        """The share of the starts that end in this way, for each rule and cell."""
        return np.mean(self.status == status, axis=-1)

    def runs(self, cell: int) -> list[Run]:
        """Those of one cell, by rule and then by start."""
        count, found = self.steps.shape[-1], []
        for blocks in self.blocks:
            block, first = (blocks[0], cell * count) if len(blocks) == 1 else (blocks[cell], 0)
            found += [block.run(first + start) for start in range(count)]
        return [replace(run, rate=self._params(cell)["rate"]) for run in found] if self.varies_rate else found

    def _params(self, cell: int) -> dict[str, float]:
        return self.grid.named(self.grid.values(cell))

    def to_dict(self) -> dict[str, Any]:
        samples = [{"params": self._params(cell), "runs": self.runs(cell)} for cell in range(self.grid.size)]
        return plain({"samples": samples})

    def records(self) -> Iterator[dict[str, Any]]:
        """Where a size is varied, the columns are those of the largest game."""
        widest = max((block for blocks in self.blocks for block in blocks), key=lambda block: block.model.size)
        blank, count = dict.fromkeys(next(Runs(widest.model, (widest,)).records())), self.steps.shape[-1]
        for blocks in self.blocks:
            rows = (row for block in blocks for row in Runs(block.model, (block,)).records())
            for number, row in enumerate(rows):
                start = {"run start" if "run start" in row else "start": number % count + 1}
                yield _with_params(self._params(number // count), blank | row | start)


def _with_params(params: dict[str, float], row: dict[str, Any]) -> dict[str, Any]:
    return {f"param {label}" if label in row else label: value for label, value in params.items()} | row

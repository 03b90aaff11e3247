"""The answers of `sweep` and of `run --vary`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gamedsl.model.game import Model
from gamedsl.results import Outcome, Result, plain
from gamedsl.sweep.axes import Grid

Kind = Literal["fold", "hopf", "branch", "bound"]


@dataclass(frozen=True, eq=False)
class Sample:
    params: dict[str, float]
    points: list[Any]  # as in solve

    def to_dict(self) -> dict[str, Any]:
        return plain({"params": self.params, "points": self.points})

    def records(self) -> Iterator[dict[str, Any]]:
        """A sample without points has a row too, with no verdict."""
        for row in [point.record() for point in self.points] or [{"verdict": None}]:
            yield {f"param {label}" if label in row else label: value for label, value in self.params.items()} | row


@dataclass(frozen=True, eq=False)
class Event:
    kind: Kind
    params: dict[str, float]
    outcome: Outcome
    description: str  # in plain words: "q2 meets its lower bound"

    @property
    def actions(self) -> dict[str, np.ndarray]:
        return self.outcome.actions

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
    """How learning ends. Every array has the axes (rule, *grid.shape, start)."""

    model: Model
    grid: Grid
    rules: tuple[str, ...]
    status: np.ndarray
    steps: np.ndarray
    z: np.ndarray  # the final actions, along one more axis

    def share(self, status: str = "converged") -> np.ndarray:
        """The share of the starts that end in this way, for each rule and cell."""
        return np.mean(self.status == status, axis=-1)

    def to_dict(self) -> dict[str, Any]:
        return {}

    def records(self) -> Iterator[dict[str, Any]]:
        return iter(())

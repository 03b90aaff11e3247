"""What `grr` returns: a tree of rides, and the solutions and cycles at its leaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.equilibria.solution import Point
from gamedsl.model.game import Model
from gamedsl.results import AtOutcome, Outcome, Result, plain

Status = Literal["solution", "cycle", "unstable", "diverged", "running"]


@dataclass(frozen=True, eq=False)
class Event:
    """A place on a ride where an eigenvalue's real part crossed 0."""

    kind: Literal["fold", "hopf"]
    z: np.ndarray


@dataclass(frozen=True, eq=False)
class Ride:
    """One ridge, followed and then optimised. Paths have a row of actions (the flat z) for each recorded step."""

    number: int  # its place in `Tree.rides`
    start: int  # the start that it descends from, as a place in `Tree.starts`
    parent: int | None  # the ride that it branched from, or None if it leaves the start
    eigenvalue: complex | None  # None for the plain run from a start, which follows no ridge
    sign: int
    ending: str  # why the ride stopped: "length", "fold", "hopf", "pass", "overlap", "bound" or "none"
    events: tuple[Event, ...]
    ridden: np.ndarray
    optimised: np.ndarray
    status: Status
    reached: int | None  # a place in `Tree.solutions` or `Tree.cycles`, by the status


@dataclass(frozen=True, eq=False)
class Solution(AtOutcome):
    """A distinct place where the rule ends up: a point, or one point of a cycle."""

    outcome: Outcome
    judged: Point | None  # with solve's verdict; None for a cycle, and where the first-order conditions fail
    path: tuple[Ride, ...]  # the first chain of rides that led here from a start
    rides: int  # how many rides ended here

    @property
    def verdict(self) -> str | None:
        return self.judged.verdict if self.judged else None

    def to_dict(self) -> dict[str, Any]:
        judged = self.judged.to_dict() if self.judged else {"verdict": None}
        path = [{"ride": ride.number, "eigenvalue": ride.eigenvalue, "sign": ride.sign} for ride in self.path]
        return self.outcome.to_dict() | judged | plain({"path": path, "rides": self.rides})


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Result):
    model: Model
    rule: str
    rate: np.ndarray  # one a player; NaN where the steps set their own pace, or follow a schedule
    origin: str  # "saddle", "lyapunov", "random" or "given"
    starts: tuple[Outcome, ...]
    rides: tuple[Ride, ...]
    solutions: tuple[Solution, ...]
    cycles: tuple[Solution, ...]
    evaluations: int  # of the gradient; a Jacobian-vector product counts as one
    notes: tuple[str, ...]  # every cap that was hit, in plain words
    learner: Learner
    setting: Setting

    @property
    def start(self) -> Outcome:
        return self.starts[0]

    def branches(self, start: int, parent: int | None = None) -> Iterator[Ride]:
        """The rides that leave a start, or that branch from one of its rides."""
        return (ride for ride in self.rides if (ride.start, ride.parent) == (start, parent))

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {
                "rule": self.rule,
                "rate": self.model.by_role(self.rate),
                "from": self.origin,
                "start": self.start,
                "starts": self.starts,
                "solutions": self.solutions,
                "cycles": self.cycles,
                "rides": len(self.rides),
                "tree": [self._described(ride) for ride in self.rides],
                "evaluations": self.evaluations,
                "notes": self.notes,
            }
        )

    def _described(self, ride: Ride) -> dict[str, Any]:
        names = ("number", "start", "parent", "eigenvalue", "sign", "ending", "status", "reached")
        events = [{"kind": event.kind, "actions": self.model.unflatten(event.z)} for event in ride.events]
        return {name: getattr(ride, name) for name in names} | {"events": events}

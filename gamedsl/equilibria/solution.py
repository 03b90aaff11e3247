"""What `solve` returns: the points, each with its verdict, and how much of the game was covered."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from gamedsl.model.game import Model, entry_labels
from gamedsl.results import Outcome, Result, plain

Verdict = Literal["equilibrium", "local", "stationary", "degenerate"]
Stability = Literal["stable", "unstable", "marginal"]
VERDICTS: tuple[Verdict, ...] = ("equilibrium", "local", "degenerate", "stationary")


@dataclass(frozen=True, eq=False)
class Deviation:
    """A feasible move by which one player gains. `actions` holds that player's own entries only."""

    player: str
    actions: dict[str, np.ndarray]
    gain: float
    z: np.ndarray = field(repr=False)  # everyone's actions after the move
    unbounded: bool = False  # the gain kept growing as far as the search went

    @classmethod
    def of(cls, model: Model, player: int, z: np.ndarray, own: np.ndarray, gain: float, **more: Any) -> "Deviation":
        """The move of one player from z to its entries of `own`."""
        moved = np.where(model.owners == player, own, z)
        actions = {}
        for action, values in zip(model.actions, model.unflatten(moved).values(), strict=True):
            mine = action.owners == player
            if mine.all():
                actions[action.name] = values
            elif mine.any():
                rows = mine.reshape(len(mine), -1).all(axis=1)
                actions[action.name] = (
                    values[rows][0] if values[rows].size == mine.sum() == values[0].size else values[mine]
                )
        return cls(model.player_name(player), actions, float(gain), moved, **more)

    def to_dict(self) -> dict[str, Any]:
        return plain({"player": self.player, "actions": self.actions, "gain": self.gain, "unbounded": self.unbounded})


@dataclass(frozen=True, eq=False)
class Point(Outcome):
    """A point that meets the first-order conditions."""

    w: np.ndarray = field(repr=False)  # all unknowns of its System
    verdict: Verdict
    stability: Stability
    eigenvalues: np.ndarray
    residual: float  # the last Newton step, relative to the size of the actions; NaN if values alone placed the point
    proved: bool = False
    isolated: bool = True
    deviation: Deviation | None = None
    multipliers: tuple[np.ndarray, ...] = ()  # one for each `constraint` statement
    active: np.ndarray = field(
        default_factory=lambda: np.zeros(0, int), repr=False
    )  # for each entry of w: -1 or 1 on a bound, else 0
    partial_spectrum: bool = False
    on_kink: bool = False  # or on a jump, or on the edge of a function's domain
    balanced: bool = True  # some blend of its slopes meets the conditions; if not, its neighbours alone judged it
    slopes: Mapping[str, Mapping[str, Any]] | None = None
    exact: Mapping[str, Any] | None = None
    expectation_error: Mapping[str, Any] | None = None  # estimates, under "actions" and "objectives"
    sensitivity: Mapping[str, Any] | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # further JSON keys, such as a closed form's conditions

    def kinked(self) -> "Point":
        """Marked as on a kink, where the learning field has no derivative and so no eigenvalues."""
        return replace(self, on_kink=True, eigenvalues=np.zeros(0, complex), stability="marginal")

    def to_dict(self) -> dict[str, Any]:
        always = ("verdict", "proved", "isolated", "residual", "deviation", "stability", "eigenvalues", "multipliers")
        if_any = ("partial_spectrum", "on_kink", "slopes", "exact", "expectation_error", "sensitivity", "notes")
        described = {name: getattr(self, name) for name in always}
        described |= {name: getattr(self, name) for name in if_any if getattr(self, name)}
        described["eigenvalues"] = np.asarray(self.eigenvalues, complex)
        return super().to_dict() | plain({**described, **self.details})

    def record(self) -> dict[str, Any]:
        """One flat row. An objective's column is named after its player."""
        row = {name: getattr(self, name) for name in ("verdict", "proved", "isolated", "stability", "residual")}
        row["gain"] = self.deviation.gain if self.deviation else None
        prices = {f"multiplier {k}": values for k, values in enumerate(self.multipliers, 1)}
        groups = {"action": self.actions, "objective": self.objectives, "report": self.reports, "price": prices}
        for kind, group in groups.items():
            for name, values in group.items():
                for label, value in zip(entry_labels(name, np.shape(values)), np.ravel(values).tolist(), strict=True):
                    row[f"{kind} {label}" if label in row else label] = value
        return row


@dataclass(frozen=True, eq=False)
class Coverage:
    """`complete` means proved: the region holds no other point that meets the first-order conditions."""

    complete: bool
    region: dict[str, tuple[np.ndarray, np.ndarray]]  # action name → lower and upper ends, shaped like the action
    undecided: int = 0
    boxes: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # the undecided regions, as flat lower and upper ends of z
    method: str = ""  # how completeness was proved, in a few words
    everywhere: bool = False  # the proof covers the whole feasible set
    rules_out_equilibria: bool = False  # some player gains at every feasible point, whether or not it is complete

    @classmethod
    def of(cls, model: Model, lower: np.ndarray, upper: np.ndarray, complete: bool = False, **more: Any) -> "Coverage":
        lows, highs = model.unflatten(lower), model.unflatten(upper)
        return cls(complete, {name: (lows[name], highs[name]) for name in lows}, **more)

    def settles(self, actions: Mapping[str, np.ndarray]) -> bool:
        """Whether these actions lie in a region whose points are all known."""
        pairs = ((actions[name], *ends) for name, ends in self.region.items())
        return self.complete and all(np.all((low <= values) & (values <= high)) for values, low, high in pairs)

    def to_dict(self) -> dict[str, Any]:
        """An action whose entries share one range has [lo, hi]; any other has a pair for each entry."""
        region = {}
        for name, (low, high) in self.region.items():
            pairs = np.stack([low, high], axis=-1)
            flat = pairs.reshape(-1, 2)
            region[name] = flat[0] if np.all(flat == flat[0]) else pairs
        described = {"complete": self.complete, "region": region, "undecided": self.undecided}
        more = {"method": self.method, "everywhere": self.everywhere, "undecided_regions": self.boxes}
        return plain(described | {name: value for name, value in more.items() if value})


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result):
    model: Model
    points: tuple[Point, ...]  # best verdict first
    coverage: Coverage
    notes: tuple[str, ...] = ()  # sentences on caps that were hit, kinks left unexamined, estimates and conflicts
    conflict: tuple[str, ...] = ()  # constraints that no actions were found to meet together

    @property
    def concept(self) -> str:
        return self.model.concept

    @property
    def equilibria(self) -> tuple[Point, ...]:
        return tuple(point for point in self.points if point.verdict == "equilibrium")

    @property
    def none_exists(self) -> bool:
        """Whether it is proved, over the whole feasible set, that the game has no equilibrium."""
        settled = all(point.verdict in ("local", "stationary") and point.isolated for point in self.points)
        return self.coverage.rules_out_equilibria or (self.coverage.complete and self.coverage.everywhere and settled)

    def to_dict(self) -> dict[str, Any]:
        described = {"concept": self.concept, "points": self.points, "coverage": self.coverage, "notes": self.notes}
        return plain(described | ({"conflict": self.conflict} if self.conflict else {}))

    def records(self) -> Iterator[dict[str, Any]]:
        return (point.record() for point in self.points)


def ranked(points: Iterable[Point]) -> tuple[Point, ...]:
    """Best verdict first, and then by the actions, rounded so that noise decides nothing."""

    def rank(point: Point) -> tuple[int, list[float]]:
        return VERDICTS.index(point.verdict), point.z[:64].astype(np.float32).tolist()

    return tuple(sorted(points, key=rank))

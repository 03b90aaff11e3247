"""What `run` returns. Everything is held in arrays with one row a start; single runs are cut from them on request."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gamedsl.model.game import Model, entry_labels
from gamedsl.results import AtOutcome, Outcome, Result, plain

if TYPE_CHECKING:
    from gamedsl.dynamics.learner import Learner, Setting

STATUSES = ("converged", "cycle", "diverged", "running")
CONVERGED, CYCLE, DIVERGED, RUNNING = range(4)
MOST_GROUPS = 24  # of each status; the runs that are left over make one more


@dataclass(frozen=True, eq=False)
class History(AtOutcome):
    """The outcome at each recorded step. For one run the arrays lead with records, for several with starts."""

    step: np.ndarray
    outcome: Outcome

    def of_run(self, at: int) -> "History":
        """A run that ended early repeats its last record, which is kept once."""
        step, first = np.unique(self.step[at], return_index=True)
        return History(step, self.outcome.row(at).row(first))  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        return {"step": plain(self.step), **self.outcome.to_dict()}


@dataclass(frozen=True, eq=False)
class PathAngle:
    """Along the line from a run's start (t = 0) to its end (t = 1): the cosine between the line and −v, and ‖v‖."""

    t: np.ndarray
    angle: np.ndarray
    norm: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return plain({"t": self.t, "angle": self.angle, "norm": self.norm})


@dataclass(frozen=True, eq=False)
class Run:
    """One rule from one start."""

    rule: str
    status: str
    steps: int
    rate: float | dict[str, np.ndarray] | None
    start: dict[str, np.ndarray]
    actions: dict[str, np.ndarray]
    objectives: dict[str, np.ndarray]
    reports: dict[str, np.ndarray]
    history: History | None
    path: PathAngle | None

    def to_dict(self) -> dict[str, Any]:
        return plain({name: value for name, value in vars(self).items() if value is not None})


@dataclass(frozen=True, eq=False)
class Group:
    """Runs of one rule that ended alike. `error` holds the standard errors of the means."""

    status: str
    members: np.ndarray
    steps: float  # the median
    mean: Outcome
    error: Outcome
    alike: bool  # whether they ended at one place, rather than only with one status


@dataclass(frozen=True, eq=False)
class RuleRuns:
    """One rule from every start."""

    model: Model
    rule: str
    rates: np.ndarray | None  # one a player, NaN under a schedule; None for a rule that has no rate
    rate_chosen: bool  # by gamedsl, since neither the call nor the file gave one
    codes: np.ndarray  # positions in STATUSES
    steps: np.ndarray
    starts: np.ndarray
    final: Outcome
    history: History | None = None
    path: PathAngle | None = None
    notes: tuple[str, ...] = ()
    learner: "Learner | None" = None  # with its setting, for drawing the field
    setting: "Setting | None" = None

    @property
    def rate(self) -> float | dict[str, np.ndarray] | None:
        """One number if all players share it, and otherwise one for each by name."""
        if self.rates is None:
            return None
        return float(self.rates[0]) if np.all(self.rates == self.rates[0]) else self.model.by_role(self.rates)

    def run(self, at: int) -> Run:
        end, path = self.final.row(at), self.path
        return Run(
            self.rule,
            STATUSES[self.codes[at]],
            int(self.steps[at]),
            self.rate,
            self.model.unflatten(self.starts[at]),
            end.actions,
            end.objectives,
            end.reports,
            self.history.of_run(at) if self.history else None,
            PathAngle(path.t, path.angle[at], path.norm[at]) if path else None,
        )

    @cached_property
    def groups(self) -> list[Group]:
        """By status, then largest first."""
        found = []
        for code in np.unique(self.codes):
            members = np.flatnonzero(self.codes == code)
            places, rest = self._places(members) if code in (CONVERGED, RUNNING) else ([], members)
            found += [self._group(place, alike=True) for place in sorted(places, key=len, reverse=True)]
            found += [self._group(rest, alike=len(rest) == 1)] if len(rest) else []
        return found

    def _places(self, members: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Groups by end point. Where those form a continuum, by what the players get."""
        objectives = np.column_stack(list(self.final.objectives.values()))
        close = 1e-4 if self.codes[members[0]] == CONVERGED else 1e-2
        for values, within in ((self.final.z, close), (objectives, 2e-2)):
            places, rest = _clusters(values, members, within)
            if len(places) <= max(4, 0.75 * len(members)) and 10 * len(rest) <= len(members):
                return places, rest
        return [], members

    def _group(self, members: np.ndarray, alike: bool) -> Group:
        def error(values: np.ndarray) -> np.ndarray:
            return values[members].std(axis=0) / np.sqrt(max(len(members) - 1, 1))

        with np.errstate(all="ignore"):
            mean, spread = mapped(lambda values: values[members].mean(axis=0), self.final), mapped(error, self.final)
        status = STATUSES[self.codes[members[0]]]
        return Group(status, members, float(np.median(self.steps[members])), mean, spread, alike)


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Result, AtOutcome):
    """Every rule from every start. The arrays have one row a run, ordered by rule and then by start."""

    model: Model
    by_rule: tuple[RuleRuns, ...]
    interrupted: bool = False
    replay: Callable[[], "Runs"] | None = field(default=None, compare=False)

    @cached_property
    def runs(self) -> list[Run]:
        return list(self)

    def __iter__(self) -> Iterator[Run]:
        return (batch.run(at) for batch in self.by_rule for at in range(len(batch.steps)))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, at: int) -> Run:
        rule, start = divmod(range(len(self))[at], len(self.by_rule[0].steps))
        return self.by_rule[rule].run(start)

    @cached_property
    def outcome(self) -> Outcome:  # type: ignore[override]
        return mapped(lambda *parts: np.concatenate(parts), *(batch.final for batch in self.by_rule))

    @property
    def start(self) -> dict[str, np.ndarray]:
        return self.model.unflatten(np.concatenate([batch.starts for batch in self.by_rule]))

    @property
    def status(self) -> np.ndarray:
        return np.array(STATUSES)[np.concatenate([batch.codes for batch in self.by_rule])]

    @property
    def steps(self) -> np.ndarray:
        return np.concatenate([batch.steps for batch in self.by_rule])

    def with_history(self) -> "Runs":
        """The same runs with their trajectories, which are run again if they were not recorded."""
        return self.replay() if self.replay and not self.by_rule[0].history else self

    def to_dict(self) -> dict[str, Any]:
        notes = [note for batch in self.by_rule for note in batch.notes]
        extras = {"interrupted": self.interrupted, "notes": list(dict.fromkeys(notes))}
        return {"runs": [run.to_dict() for run in self], **{name: extra for name, extra in extras.items() if extra}}

    def records(self) -> Iterator[dict[str, Any]]:
        """One for each recorded step of each run, or for its end if there is no history."""
        for batch in self.by_rule:
            columns = _columns(self.model, batch.final.row(0))
            for at, code in enumerate(batch.codes):
                history = batch.history.of_run(at) if batch.history else None
                steps = history.step if history else batch.steps[at : at + 1]
                for record, step in enumerate(steps.tolist()):
                    outcome = history.outcome.row(record) if history else batch.final.row(at)
                    parts = [outcome.z, *outcome.objectives.values(), *outcome.reports.values()]
                    values = np.concatenate([np.ravel(part) for part in parts]).tolist()
                    about = [batch.rule, at + 1, STATUSES[code], step]
                    yield dict(zip(columns, about + values, strict=True))


def mapped(function: Callable[..., np.ndarray], *outcomes: Outcome) -> Outcome:
    """`function` of the outcomes' corresponding arrays."""

    def by_name(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: function(*(part[name] for part in parts)) for name in parts[0]}

    named = zip(*((one.actions, one.objectives, one.reports) for one in outcomes), strict=True)
    return Outcome(function(*(one.z for one in outcomes)), *map(by_name, named))


def _columns(model: Model, outcome: Outcome) -> list[str]:
    """A game's own name keeps its column, and ours gives way."""
    named = [*outcome.objectives.items(), *outcome.reports.items()]
    labels = model.labels() + [label for name, value in named for label in entry_labels(name, np.shape(value))]
    return [f"run {name}" if name in labels else name for name in ("rule", "start", "status", "step")] + labels


def _clusters(values: np.ndarray, members: np.ndarray, within: float) -> tuple[list[np.ndarray], np.ndarray]:
    """Members whose rows lie within a share of each column's size of a common one, and the members left over."""
    sizes = np.nan_to_num(np.abs(values[members])).max(axis=0)
    radius = within * np.maximum(sizes, 1e-3 * sizes.max()) + 1e-9
    found: list[np.ndarray] = []
    while len(members) and len(found) < MOST_GROUPS:
        near = np.all(np.abs(values[members] - values[members[0]]) <= radius, axis=1)
        near[0] = True
        found.append(members[near])
        members = members[~near]
    return found, members

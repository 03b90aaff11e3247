"""The table of `run`: a row for each way in which each rule ended. Then the paths, and the objectives over time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model
from gamedsl.results import Outcome, outcomes
from gamedsl.shell.views import points, text
from gamedsl.shell.views.chart import Chart, Series
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.dynamics.runs import Group, History, RuleRuns, Runs

STYLES = {"converged": "green", "cycle": "yellow", "diverged": "red", "running": ""}
MOST_GROUPS = 7
VANISHED = 1e-10  # as a share of where the action started
MOST_SKETCHED_STARTS = 6
MOST_REPLAYED_WORK = 20_000_000  # steps times unknowns, since a sketch takes the steps again to record them


def groups(runs: "Runs") -> list[tuple["RuleRuns", "Group"]]:
    """Each rule's largest groups, in their own order."""
    shown = []
    for batch in runs.by_rule:
        largest = sorted(batch.groups, key=lambda group: -len(group.members))[:MOST_GROUPS]
        shown += [(batch, group) for group in batch.groups if group in largest]
    return shown


def numbered(runs: "Runs") -> list[Outcome]:
    """One run stands for its group, since the mean of several need not be a point that anyone reached."""
    return [batch.final.row(group.members[0]) for batch, group in groups(runs)]


def table(runs: "Runs", width: int) -> Iterator[RenderableType]:
    starts = len(runs.by_rule[0].steps)
    rules = runs.by_rule[0].rule if len(runs.by_rule) == 1 else counted(len(runs.by_rule), "rule")
    learning = "learning" if rules == "file" else f"learning by {rules}"
    origin = text.assigned(runs.model.unflatten(runs.by_rule[0].starts[0]), 4) if starts == 1 else f"{starts:,} starts"
    yield text.heading(runs.model.title, f"{learning} from {origin}", width)
    yield Text()
    yield from _endings(runs, starts, width)
    yield Text()
    yield from map(text.words, [*_rates(runs), *_path_angles(runs), *_notes(runs)])


def _endings(runs: "Runs", starts: int, width: int) -> Iterator[RenderableType]:
    batches, shown = zip(*groups(runs), strict=True)
    before = [points.numbering(len(shown))]
    if len(runs.by_rule) > 1:
        names = [batch.rule if (k == 0 or batch is not batches[k - 1]) else "" for k, batch in enumerate(batches)]
        before.append(Column("rule", names, False))
    before.append(Column("status", [Text(group.status, STYLES[group.status]) for group in shown], False))
    if starts > 1:
        before.append(Column("starts", [f"{len(group.members):,}" for group in shown]))
    before.append(Column("steps", [f"{group.steps:,.0f}" for group in shown]))
    means, errors = zip(*map(_shown, batches, shown), strict=True)
    tables, is_full = points.rows(runs.model, means, before, [], width, errors)
    if len(runs) == 1 and (len(tables) > 1 or not is_full or any(role.index for role in runs.model.roles)):
        ending = f"{shown[0].status} after {counted(int(shown[0].steps), 'step')}"
        yield points.detail(runs.model, ending, means[0])
        return
    yield from tables
    if others := len(runs) - sum(len(group.members) for group in shown):
        yield text.words(f"{counted(others, 'more run')} ended in smaller groups; --json has them all.", "dim")
    if any(len(group.members) > 1 for group in shown):
        yield text.words("Each row has its starts' median steps and mean values, ± any standard error.", "dim")


def _shown(batch: "RuleRuns", group: "Group") -> tuple[Outcome, Outcome]:
    """The group's mean and its error. Diverged runs have no mean; those that converged to 0 are not shown at 3e-14."""
    from gamedsl.dynamics.runs import mapped

    no_error = mapped(np.zeros_like, group.error)
    if group.status == "diverged" and len(group.members) > 1:
        return mapped(lambda values: np.full_like(values, np.nan), group.mean), no_error
    is_lost = np.abs(group.mean.z) < VANISHED * np.abs(batch.starts[group.members]).max(axis=0)
    if group.status == "converged" and group.alike and group.mean.z[is_lost].any() and not batch.model.constraints:
        return outcomes(batch.model, np.where(is_lost, 0.0, group.mean.z)[None]).row(0), no_error
    return group.mean, group.error


def _rates(runs: "Runs") -> Iterator[str]:
    sharing: dict[str, list[str]] = {}
    for batch in runs.by_rule:
        if batch.rates is not None:
            rate = text.assigned(batch.rate, 3) if isinstance(batch.rate, dict) else text.number(batch.rate, 3)
            rate = "as the file schedules it" if np.isnan(batch.rates).any() else rate
            sharing.setdefault(f"{rate} (chosen automatically)" if batch.rate_chosen else rate, []).append(batch.rule)
    for rate, rules in sharing.items():
        yield f"Rate of {text.joined(rules)}: {rate}." if len(rules) < len(runs.by_rule) else f"Rate: {rate}."


def _path_angles(runs: "Runs") -> Iterator[str]:
    for batch in runs.by_rule:
        if batch.path:
            angles = batch.path.angle[:, (batch.path.t >= 0) & (batch.path.t < 1)]
            span = text.brief(angles[np.isfinite(angles)], 2, 0) if np.isfinite(angles).any() else "undefined"
            yield f"Path-angle of {batch.rule}: {span.removeprefix('all ')} (1 heads for the end, 0 circles it)."


def _notes(runs: "Runs") -> Iterator[str]:
    yield from dict.fromkeys(note for batch in runs.by_rule for note in batch.notes)
    if runs.interrupted:
        yield "Interrupted: this is as far as the runs had come."
    elif "running" in runs.status:
        yield "Running: the steps ran out before it settled; --steps allows more."


def objective_curves(model: Model, history: "History", most: int) -> Iterator[tuple[str, np.ndarray]]:
    """The first roles' objectives at each record of one run; a family has its members' mean."""
    for role in model.roles[:most]:
        values, label = history.objectives[role.name], f"{points.objective_kind(model, role)} of {role.name}"
        yield (f"mean {label}", values.mean(axis=-1)) if role.index else (label, values)


def sketch(runs: "Runs") -> Iterator[RenderableType]:
    model, starts = runs.model, len(runs.by_rule[0].steps)
    is_dear = runs.interrupted or runs.steps.sum() * model.size > MOST_REPLAYED_WORK
    if starts > MOST_SKETCHED_STARTS or (is_dear and not runs.by_rule[0].history):
        return
    traced = [(text.rule(run.rule), run.history) for run in runs.with_history() if run.history]
    if model.size == 2:
        paths = [Series(rule, *history.outcome.z.T) for rule, history in traced]
        origins = Series("start", runs.by_rule[0].starts[:, 0], runs.by_rule[0].starts[:, 1], False, "S")
        yield Chart("Paths: {1} against {0}".format(*model.labels()), [*paths, origins])
    curves = [
        (label, Series(rule if len(runs.by_rule) > 1 else label, history.step, values))
        for rule, history in traced
        for label, values in objective_curves(model, history, 1 if len(runs.by_rule) > 1 else 4)
    ]
    if curves:
        title = curves[0][0] if len({label for label, _ in curves}) == 1 else "objectives"
        yield Chart(f"{text.capitalised(title)} against the step", [series for _, series in curves])

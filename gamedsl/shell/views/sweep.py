"""The tables of `sweep`: what kinds of point there are where, the events between, and the best points."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views.chart import Chart, Series
from gamedsl.shell.views.regions import Regions, overview
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.sweep.results import Branch, Sample, Sweep

MOST_SAMPLES = 11
MOST_PLACED_UNKNOWNS = 4  # with more, an event's line leaves out the actions
MOST_SKETCHED_SAMPLES = 64
MOST_SKETCHED_ENTRIES = 12
EVENTS = {"fold": "fold", "hopf": "Hopf point", "branch": "branch point", "bound": "bound"}
STABILITY_MARKS = {"stable": "*", "marginal": "~", "unstable": "."}


def regions(sweep: "Sweep") -> Regions:
    counts = sweep.counts("equilibrium"), sweep.counts("local"), sweep.counts(), sweep.counts(stability="stable")
    return Regions.of(sweep.grid, np.stack(counts, axis=-1), partial(_kind, sweep.model))


def _kind(model: Model, equilibria: int, local: int, total: int, stable: int) -> str:
    if not total:
        return "no point found"
    attract = counted(stable, "attracts", "attract") if stable else "none attracts"
    alone = "attracts" if stable else "does not attract"
    return f"{verdicts.tally(model, equilibria, local, total)}; {attract if total > 1 else alone}"


def table(sweep: "Sweep", width: int) -> Iterator[RenderableType]:
    spans = [f"{counted(len(axis.values), 'value')} of {axis.label}" for axis in sweep.grid.axes]
    yield text.heading(sweep.model.title, " by ".join(spans), width)
    yield Text()
    yield from overview(regions(sweep), width)
    if sweep.events:
        yield Text()
        yield _events(sweep)
        yield from text.left_out(len(sweep.events), "event")
    if rows := _best_points(sweep):
        yield Text()
        yield from _rows(sweep, rows, width)
        if len(rows) < len(sweep.cells):
            yield text.words(
                f"These are {len(rows)} of {len(sweep.cells):,} points; --out and --json have them all.", "dim"
            )
    yield from map(text.words, sweep.notes)


def _events(sweep: "Sweep") -> RenderableType:
    events = sweep.events[: text.MOST_ROWS]
    where = [Column(label, [text.number(event.params[label], 6) for event in events]) for label in sweep.grid.labels]
    said = [event.description for event in events]
    if sweep.model.size <= MOST_PLACED_UNKNOWNS:
        said = [f"{event.description}, at {text.assigned(event.actions, 4)}" for event in events]
    return text.grid(
        [*where, Column("event", [EVENTS[event.kind] for event in events], False), Column("", said, False)]
    )


def spread_samples(sweep: "Sweep", most: int) -> list["Sample"]:
    """At most so many values of each param, evenly spread, in the order of the grid."""
    places = np.ix_(*(text.evenly(length, most) for length in sweep.grid.shape))
    return [sweep.samples[cell] for cell in np.ravel_multi_index(places, sweep.grid.shape).ravel().tolist()]


def _best_points(sweep: "Sweep") -> list[tuple["Sample", Any]]:
    """The points with the best verdict of their sample, at as many samples as make a short table."""
    rows: list[tuple[Sample, Any]] = []
    for count in (MOST_SAMPLES, 5, 2) if len(sweep.grid.axes) == 1 else (3, 2):
        samples = spread_samples(sweep, count)
        rows = [(each, point) for each in samples for point in each.points if point.verdict == each.points[0].verdict]
        if len(rows) <= text.MOST_ROWS:
            break
    return rows[: text.MOST_ROWS]


def _rows(sweep: "Sweep", rows: list[tuple["Sample", Any]], width: int) -> list[RenderableType]:
    samples, found = zip(*rows, strict=True)
    values = [text.numbers([sample.params[label] for sample in samples]) for label in sweep.grid.labels]
    before = [Column(", ".join(sweep.grid.labels), [", ".join(row) for row in zip(*values, strict=True)])]
    if any(point.verdict != "equilibrium" for point in found):
        before.append(Column("verdict", [verdicts.label(sweep.model, point) for point in found], False))
    after = [Column("learning", [verdicts.MOTION[point.stability] for point in found], False)]
    return points.rows(sweep.model, found, before, after, width)[0]


def stretches(branch: "Branch") -> Iterator[tuple[str, slice]]:
    """The parts of a branch that have one stability each."""
    changes = [0, *(1 + np.flatnonzero(branch.stability[1:] != branch.stability[:-1])), len(branch.stability)]
    for start, end in itertools.pairwise(changes):
        if end > start:
            yield str(branch.stability[start]), slice(start, end + 1)


def sketch(sweep: "Sweep") -> Iterator[RenderableType]:
    if len(sweep.grid.axes) > 1:
        return
    action, (axis,) = sweep.model.actions[0], sweep.grid.axes
    entries = action.offset + text.evenly(action.size, MOST_SKETCHED_ENTRIES)
    series = [
        Series(verdicts.MOTION[word], branch.values[part], branch.z[part, entry], mark=STABILITY_MARKS[word])
        for branch in sweep.branches
        for word, part in stretches(branch)
        for entry in entries
    ]
    for cell in () if series else text.evenly(sweep.grid.size, MOST_SKETCHED_SAMPLES):
        for point in sweep.samples[cell].points:
            values, word = np.ravel(point.actions[action.name]), point.stability
            where = np.full(len(values), axis.values[cell])
            series.append(Series(verdicts.MOTION[word], where, values, False, STABILITY_MARKS[word]))
    yield Chart(f"{action.name} against {axis.label}", sorted(series, key=lambda each: each.mark == "*"))

"""The figure of `run`: paths over the field, objectives over time and path-angles; for many starts, the basins."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from gamedsl.errors import GameError, counted, listing
from gamedsl.results import Outcome
from gamedsl.shell.figures import canvas
from gamedsl.shell.figures.plane import Plane
from gamedsl.shell.views import points as point_views
from gamedsl.shell.views import runs as view
from gamedsl.shell.views import text

if TYPE_CHECKING:
    from gamedsl.dynamics.runs import RuleRuns, Runs

PARTS = ("paths", "actions", "objectives", "angle", "norm", "basins")
LEAST_STARTS_FOR_BASINS = 50
MOST_PATHS, MOST_OBJECTIVES, MOST_DOTS = 50, 2, 10_000
MOST_NAMED_ACTIONS = 10
LEAST_LOGARITHMIC_STEPS = 500
DIVERGED_REACH = 4  # how far a diverging run is followed, in multiples of the size of all the rest


def draw(
    runs: "Runs",
    figure: Any,
    parts: Sequence[str] | None = None,
    across: int = 3,
    points: Sequence[Any] = (),
    window: Any = None,
) -> None:
    """`parts` chooses the panels, `across` says how many stand in a row, and `points` are marked by their verdicts."""
    parts = _default_parts(runs) if parts is None else parts
    if not parts or any(part not in PARTS for part in parts):
        raise GameError(f"the parts of this plot are among {listing(PARTS)}")
    if across < 1:
        raise GameError("`across` must be at least 1")
    if not all(isinstance(point, Outcome) for point in points):
        raise GameError("`points` must be those of a solution", remedy="Write `points=game.solve().points`.")
    if {"angle", "norm"} & set(parts) and not runs.by_rule[0].path:
        raise GameError("these runs have no path-angle", remedy="Run them with `path_angle=True`.")
    runs = runs.with_history() if {"paths", "actions", "objectives"} & set(parts) else runs
    choices: dict[str, list[Callable[[Axes], None]]] = {
        "paths": [partial(_paths, runs, points, window)],
        "actions": [partial(_actions, runs)],
        "objectives": [partial(_objective, runs, role) for role in range(min(MOST_OBJECTIVES, len(runs.model.roles)))],
        "angle": [partial(_along_line, runs, "angle")],
        "norm": [partial(_along_line, runs, "norm")],
        "basins": [partial(_basins, runs, batch, window) for batch in runs.by_rule],
    }
    painters = [painter for part in parts for painter in choices[part]]
    size = (4.4, 4.6) if "basins" in parts else canvas.PANEL
    for axes, painter in zip(canvas.panels(figure, len(painters), size, across), painters, strict=True):
        painter(axes)
    if "basins" not in parts:
        canvas.legend(figure)


def _default_parts(runs: "Runs") -> list[str]:
    size, first = runs.model.size, runs.by_rule[0]
    has_paths = Plane.of(runs.model, first.starts[:1]).is_exact or (size > 1 and len(runs) > 1)
    parts = ["paths" if has_paths else "actions", "objectives"]
    if len(first.steps) >= LEAST_STARTS_FOR_BASINS:
        parts = ["basins"]
    return [*parts, "angle", "norm"] if first.path else parts


def _traced(runs: "Runs") -> list[tuple[Any, dict[str, Any]]]:
    """Each run that is drawn, with its line. Lines tell the rules apart, or else a few starts."""
    starts = min(len(runs.by_rule[0].steps), MOST_PATHS)
    by_start = len(runs.by_rule) == 1 and 1 < starts <= len(canvas.COLOURS)
    traced = []
    for number, batch in enumerate(runs.by_rule):
        for start in range(starts):
            label = f"start {start + 1}" if by_start else text.rule(batch.rule)
            line = canvas.line_style(start if by_start else number)
            traced.append((batch.run(start), {**line, "label": label, "linewidth": 1.6 if starts == 1 else 0.9}))
    return traced


def _within_reach(traced: Sequence[tuple[Any, Any]], values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The rows of each run's values, with those of a diverging run ending before they would dwarf the others."""
    calm = [rows[:1] if run.status == "diverged" else rows for (run, _), rows in zip(traced, values, strict=True)]
    sizes = np.abs(np.concatenate(calm))
    reach = DIVERGED_REACH * (sizes[np.isfinite(sizes)].max(initial=0.0) or 1.0)
    return [rows[np.cumprod(np.abs(rows).reshape(len(rows), -1).max(axis=1) <= reach, dtype=bool)] for rows in values]


def _paths(runs: "Runs", points: Sequence[Any], window: Any, axes: Axes) -> None:
    traced, first = _traced(runs), runs.by_rule[0]
    paths = [run.history.outcome.z for run, _ in traced]
    seen = np.vstack([*_within_reach(traced, paths), *(point.z for point in points)])
    plane = Plane.of(runs.model, seen)
    window = plane.window(seen, window)
    plane.streams(axes, window, first.learner, first.setting, f"field of {text.rule(first.rule)}")
    for (run, look), path in zip(traced, paths, strict=True):
        axes.plot(*plane.project(np.clip(path, -1e30, 1e30)), **look, zorder=3)
        if run.status == "converged":
            axes.plot(*plane.project(path[-1]), "o", color=look["color"], markersize=5, zorder=4)
    axes.plot(*plane.project(first.starts[:MOST_PATHS]), "P", color="black", markersize=6, label="start", zorder=4)
    plane.mark(axes, points, numbered=False)
    plane.frame(axes, window)


def _actions(runs: "Runs", axes: Axes) -> None:
    traced, entries = _traced(runs), text.evenly(runs.model.size, MOST_PATHS)
    labels = runs.model.labels() if len(entries) <= MOST_NAMED_ACTIONS else []
    paths = _within_reach(traced, [run.history.outcome.z[:, entries] for run, _ in traced])
    for (run, look), path in zip(traced, paths, strict=True):
        axes.plot(run.history.step[: len(path)], path, **look)
    for label, value in zip(labels, paths[0][-1], strict=False):
        canvas.tag(axes, label, traced[0][0].history.step[len(paths[0]) - 1], value, (-14, 3))
    _step_axis(axes, runs, "actions")


def _objective(runs: "Runs", role: int, axes: Axes) -> None:
    traced = _traced(runs)
    labels, curves = zip(
        *(list(view.objective_curves(runs.model, run.history, role + 1))[role] for run, _ in traced), strict=True
    )
    for (run, look), values in zip(traced, _within_reach(traced, curves), strict=True):
        axes.plot(run.history.step[: len(values)], values, **look)
    _step_axis(axes, runs, labels[0])


def _step_axis(axes: Axes, runs: "Runs", label: str) -> None:
    """Runs that do not cycle do nearly all their moving early, which a logarithmic axis spreads out."""
    axes.set(xlabel="step", ylabel=label)
    if "cycle" not in runs.status and runs.steps.max() > LEAST_LOGARITHMIC_STEPS:
        axes.set_xscale("symlog", linthresh=10, linscale=0.5)
        axes.set_xlim(left=0)
    else:
        axes.locator_params("x", nbins=5, integer=True)


def _along_line(runs: "Runs", measure: str, axes: Axes) -> None:
    for run, look in _traced(runs):
        at_rest = run.path.norm < 1e-6 * np.nan_to_num(run.path.norm).max()  # where the angle is that of rounding
        values = run.path.norm if measure == "norm" else np.where(at_rest, np.nan, run.path.angle)
        axes.plot(run.path.t, values, **look)
    axes.axhline(0, color=canvas.GREY, linewidth=0.6, zorder=0)
    axes.set(xlabel="from the start (0) to the end (1)", ylabel=f"path-{measure}")
    if measure == "angle":
        axes.set_ylim(-1.05, 1.05)


def _basins(runs: "Runs", batch: "RuleRuns", window: Any, axes: Axes) -> None:
    """In a plane, each start by where it ends. Otherwise where the starts end, by what the first two players get."""
    plane = Plane.of(runs.model, batch.starts[:1])
    shown = {group: number for number, (owner, group) in enumerate(view.groups(runs), 1) if owner is batch}
    if plane.is_exact:
        places, ends = plane.project(batch.starts), plane.project(batch.final.z)
        settled = [group.mean.z for group in shown if group.alike and group.status == "converged"]
        plane.frame(axes, plane.window(np.vstack([batch.starts, *settled]), window, margin=0.02))
    else:
        places = ends = _frame_objectives(axes, runs, batch)
    size = np.clip(110 / np.sqrt(min(len(batch.steps), MOST_DOTS)), 1.5, 6)
    for (group, number), colour, marker in zip(shown.items(), (*canvas.COLOURS, "black"), canvas.MARKERS, strict=False):
        look: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": ""}
        label = f"{number}: {group.status}, {counted(len(group.members), 'start')}"
        dots = places[:, group.members[group.members < MOST_DOTS]]
        axes.plot(*dots, **look, markersize=size, markeredgewidth=0, alpha=0.75, label=label, rasterized=True)
        if group.alike:
            axes.plot(*ends[:, group.members[0]], **look, markersize=10, markeredgecolor="black", zorder=5)
            canvas.tag(axes, str(number), *ends[:, group.members[0]])
    if others := [group.members for group in batch.groups if group not in shown]:
        axes.plot(*places[:, np.concatenate(others)], ".", color=canvas.GREY, markersize=size, label="others")
    axes.set_title(text.rule(batch.rule))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, markerscale=6 / size, columnspacing=0.5)


def _frame_objectives(axes: Axes, runs: "Runs", batch: "RuleRuns") -> np.ndarray:
    """The first two players' final objectives, on axes that also hold those of the other rules."""
    players = [0, min(1, runs.model.player_count - 1)]
    everyone = np.column_stack(list(runs.objectives.values()))[runs.status != "diverged"][:, players]
    everyone = everyone[np.isfinite(everyone).all(axis=1)]
    axes.update_datalim(np.vstack([0.98 * everyone, 1.02 * everyone]))
    names = [f"final {point_views.objective_name(runs.model, player)}" for player in players]
    axes.set(xlabel=names[0], ylabel=names[1])
    return np.column_stack(list(batch.final.objectives.values())).T[players]

"""Learning over a grid of rates, rule arguments or params, and from more starts than one machine has time for."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from gamedsl import limits, progress
from gamedsl.dynamics.calls import learner_for
from gamedsl.dynamics.driver import Ended, drive
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.pace import Paced
from gamedsl.dynamics.run import Plan, plan, run
from gamedsl.dynamics.runs import RuleRuns, Runs
from gamedsl.dynamics.stepper import is_pair
from gamedsl.equilibria.conditions import System, Varied, rows_of
from gamedsl.errors import GameError
from gamedsl.language.check import Checked
from gamedsl.model.game import Distribution, Model
from gamedsl.sweep.axes import Grid, read_grid
from gamedsl.sweep.cells import central_game, game_at, outcome_of, values_at, varied_params
from gamedsl.sweep.cluster import Portable, mapping
from gamedsl.sweep.results import RunMap

PIECE_NUMBERS = 16_384


@dataclass(frozen=True, eq=False)
class Piece:
    """Some runs of one rule: the arguments of `drive`."""

    setting: Setting
    x: np.ndarray
    options: dict[str, Any]


def run_many(
    game: Checked,
    rule: Any = "file",
    *,
    vary: Mapping[str, Any] | None = None,
    points: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Runs | RunMap:
    """`vary` may name params, `rate`, and the rules' arguments. Every cell gets the same starts and the same draws."""
    rules = (list(rule) or ["file"]) if isinstance(rule, list | tuple) and not is_pair(rule) else [rule]
    if options.get("every") or options.get("path_angle"):
        raise GameError("`--vary` and `--scheduler` keep only how each run ends", remedy="Record single runs instead.")
    if scheduler is not None and not all(isinstance(one, str) for one in rules):
        raise GameError("only rules that are given as text can be sent to a cluster")
    with mapping(scheduler) as mapped:
        runner = _Runner(mapped, scheduler is not None, options)
        if vary:
            return runner.map(game, rules, vary, points)
        by_rule = tuple(runner.from_all_starts(game, one) for one in rules)
    return Runs(game.model, by_rule, replay=lambda: run(game, rules, **options).with_history())


@dataclass(frozen=True)
class _Runner:
    mapped: Callable[..., Iterator[Ended]]
    is_remote: bool
    options: dict[str, Any]

    def from_all_starts(self, game: Checked, rule: Any) -> RuleRuns:
        (settled,) = plan(game, rule, **self.options)
        return settled.result(self._driven(game, rule, settled, {}))

    def map(self, game: Checked, rules: list[Any], vary: Mapping[str, Any], points: int | None) -> RunMap:
        arguments = [name for one in plan(game, rules, rate=1, steps=0) for name in one.setting.arguments]
        own = tuple(name for name in dict.fromkeys(["rate", *arguments]) if name not in game.model.params)
        grid, runner = read_grid(game, vary, points, own), self
        if rates := [axis.values for axis in grid.axes if axis.name == "rate" and "rate" in own]:
            if rates[0].min() <= 0 or self.options.get("rate") is not None:
                raise GameError("a varied rate must be positive, and given only once", remedy="Write `rate=0.01..1`.")
            runner = replace(self, options=self.options | {"rate": rates[0][0]})
        blocks = tuple(tuple(runner._blocks(game, rule, grid, own)) for rule in rules)
        return RunMap(game.model, grid, blocks, varies_rate=bool(rates))

    def _blocks(self, game: Checked, rule: Any, grid: Grid, own: tuple[str, ...]) -> Iterator[RuleRuns]:
        """One block for all the cells if only the numbers in a step differ between them, and otherwise one each."""
        params = Grid(tuple(axis for axis in grid.axes if axis.name not in own))
        values = grid.values(np.arange(grid.size))
        of_params = values[:, [axis.name not in own for axis in grid.axes]]
        of_rule = {axis.name: column for axis, column in zip(grid.axes, values.T, strict=True) if axis.name in own}
        if _changes_plan(game.model, params, repr((rule, self.options))):
            for cell, row in enumerate(of_params):
                yield self._block(game_at(game, params, row), rule, grid, 1, rows_of(of_rule, np.array([cell])), {})
        elif params.axes:
            central = central_game(game, params)
            changed = _with_followers(central.model, params, of_params)
            yield self._block(central, rule, grid, grid.size, of_rule, changed)
        else:
            yield self._block(game, rule, grid, grid.size, of_rule, {})

    def _block(self, game: Checked, rule: Any, grid: Grid, cells: int, of_rule: Varied, params: Varied) -> RuleRuns:
        """Every start in each of some cells of the grid. The rule's values and the params have a row for each cell."""
        (settled,) = plan(game, rule, **self.options)
        count = len(settled.starts)
        if count * grid.size * game.model.size > limits.START_ENTRIES:
            message = f"{count:,} starts in each of {grid.size:,} cells are too many"
            raise GameError(message, remedy="Use fewer `--starts` or `--points`.")
        rows = np.arange(cells).repeat(count)
        of_rule, params = rows_of(of_rule, rows), rows_of(params, rows)
        arguments = {name: of_rule[name] for name in settled.setting.arguments if name in of_rule}
        varied: dict[str, Any] = {"params": params, "arguments": arguments}
        if "rate" in of_rule:
            varied["rate"] = np.broadcast_to(of_rule["rate"][:, None], (len(rows), game.model.size))
        ended = self._driven(game, rule, settled, varied, cells)
        block = replace(settled.result(ended), starts=np.tile(settled.starts, (cells, 1)))
        return _at_own_params(block, ended, params) if params else block

    def _driven(self, game: Checked, rule: Any, settled: Plan, varied: dict[str, Any], copies: int = 1) -> Ended:
        """The starts, `copies` times over, in pieces that fit in memory."""
        x, width = settled.x, max(1, PIECE_NUMBERS // game.model.size)
        total = copies * len(x)

        def piece(first: int) -> Piece:
            rows = np.arange(first, min(first + width, total))
            own = {"varied": jax.tree.map(lambda values: values[rows], varied), "streams": rows % len(x)}
            return Piece(settled.setting, x[rows % len(x)], {"steps": settled.steps, "tol": settled.tol, **own})

        given = {name: value for name, value in self.options.items() if name in ("rate", "optimizer", "noise")}
        remotely = partial(_remotely, Portable.of(game), rule, given, isinstance(settled.learner, Paced))
        work = remotely if self.is_remote else partial(_run, settled.learner)
        parts: list[Ended] = []
        for ended in self.mapped(work, map(piece, range(0, total, width))):
            if ended.interrupted:
                raise KeyboardInterrupt
            parts.append(ended)
            progress.report(f"running {settled.label}", min(len(parts) * width, total), total)
        arrays = [(part.state, part.codes, part.steps, part.remaining) for part in parts]
        return Ended(*jax.tree.map(lambda *rows: np.concatenate(rows), *arrays), trail=None)  # type: ignore[misc]


def _run(learner: Learner, piece: Piece) -> Ended:
    return drive(learner, piece.setting, piece.x, **piece.options)


def _remotely(game: Portable, rule: str, options: dict[str, Any], is_paced: bool, piece: Piece) -> Ended:
    learner = learner_for(game.game, rule, draws=True, **options)[0]
    return _run(Paced.of(learner) if is_paced else learner, piece)


def _changes_plan(model: Model, grid: Grid, call: str) -> bool:
    """Whether the params reach a size, a rate, a bound or a start, in the file or in the text of the call."""
    terms = [*model.rates, *(term for rule in model.rules.values() for term in rule.defaults.values())]
    for action in model.actions:
        start = action.start.arguments if isinstance(action.start, Distribution) else (action.start,)
        terms += [action.lower, action.upper, *start]
    named = {name for term in terms if term is not None for name in term.names("param")}
    return grid.reshapes(model) or bool(grid.moved(model) & (named | set(re.findall(r"\w+", call))))


def _with_followers(model: Model, grid: Grid, values: np.ndarray) -> dict[str, np.ndarray]:
    """Every param that moves, with a row for each row of values."""
    distinct, back = np.unique(values, axis=0, return_inverse=True)
    if (moved := grid.moved(model)) == {axis.name for axis in grid.axes}:
        return varied_params(model, grid, values)
    each = [model.params_with(grid.changes(model.params, row)) for row in distinct]
    return {name: np.array([params[name] for params in each])[back] for name in moved}


def _at_own_params(block: RuleRuns, ended: Ended, params: Varied) -> RuleRuns:
    system, z = System(block.model), block.final.z
    w = system.lifted(z)
    w[:, system.prices] = np.nan if ended.state.multipliers is None else ended.state.multipliers
    return replace(block, final=outcome_of(block.model, z, values_at(system, w, params)))

"""`run`: learning rules from the same starts, with the same random draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.dynamics.calls import amount, learner_for, missing_rates, whole
from gamedsl.dynamics.driver import TOLERANCE, Ended, drive
from gamedsl.dynamics.engine import Varied, work
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.pace import Paced
from gamedsl.dynamics.path_angle import path_angle
from gamedsl.dynamics.rates import with_default_steps
from gamedsl.dynamics.runs import CONVERGED, RUNNING, History, RuleRuns, Runs, mapped
from gamedsl.dynamics.starts import starting_actions
from gamedsl.dynamics.stepper import OwnLearner, Stepper, is_pair, own_learner
from gamedsl.errors import GameError, listing, suggestion
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import NUMPY
from gamedsl.results import Outcome, outcomes

FEWEST_STEPS, MOST_STEPS, MOST_RANDOM_STEPS = 2_000, 100_000, 20_000
DEFAULT_WORK = 10**9
RECORDS_OF_A_PLOT = 2048


@dataclass(frozen=True, eq=False)
class Plan:
    """One rule with every default settled, so that any part of the starts can run anywhere with the same result."""

    label: str
    learner: Learner
    setting: Setting
    rate_chosen: bool
    starts: np.ndarray  # rows of z
    steps: int
    tol: float
    every: int | None = None
    records: int = limits.HISTORY_RECORDS
    path_angle: bool = False

    @property
    def x(self) -> np.ndarray:
        return self.learner.coordinates.of(self.starts, self.setting.params, NUMPY)

    def drive(self, rows: slice = slice(None), varied: Varied | None = None) -> Ended:
        streams, x = np.arange(len(self.starts))[rows], replace(self, starts=self.starts[rows]).x
        options = {"steps": self.steps, "tol": self.tol, "every": self.every, "records": self.records}
        return drive(self.learner, self.setting, x, varied=varied, streams=streams, **options)  # type: ignore[arg-type]

    def result(self, ended: Ended) -> RuleRuns:
        model, trail, history = self.learner.model, ended.trail, None
        if trail:
            recorded = self._outcomes(trail.x, trail.multipliers)
            history = History(
                trail.steps, mapped(lambda rows: rows.reshape(trail.steps.shape + rows.shape[1:]), recorded)
            )
        rates = np.empty(model.player_count)
        rates[model.owners] = self.setting.rate
        return RuleRuns(
            model,
            self.label,
            None if self.learner.rule.jumps or isinstance(self.learner, Paced) else rates,
            self.rate_chosen,
            ended.codes,
            ended.steps,
            self.starts,
            self._outcomes(ended.state.x, ended.state.multipliers),
            history,
            path_angle(self.learner, self.setting, self.x, ended.state) if self.path_angle else None,
            tuple(self._notes(ended)),
            None if isinstance(self.learner, OwnLearner) else self.learner,  # an init/step pair has no field to draw
            self.setting,
        )

    def _outcomes(self, x: np.ndarray, multipliers: np.ndarray | None) -> Outcome:
        z = self.learner.coordinates.actions(x.reshape(-1, x.shape[-1]), self.setting.params, NUMPY)
        return outcomes(self.learner.model, z, None if multipliers is None else multipliers.reshape(len(z), -1))

    def _notes(self, ended: Ended) -> list[str]:
        notes, model = [], self.learner.model
        if isinstance(self.learner, Paced):
            notes.append("No one rate suits the whole way, so the steps set their own pace.")
        elif self.setting.decay:
            notes.append(
                f"The chosen rate falls as 1/(1 + (step − 1)/{1 / self.setting.decay:g}), to average out noise."
            )
        elif self.learner.is_random and self.tol and np.any(ended.codes == RUNNING):
            notes.append("Random steps keep a run moving, so it goes on to its last step.")
        if ended.trail and ended.trail.every != self.every and self.records == limits.HISTORY_RECORDS:
            notes.append(f"To fit in memory, the history has one step in {ended.trail.every:,}.")
        if self.learner.name != "file" and model.is_conjectural:
            notes.append("Only the rule `file` uses the game's conjectures.")
        if self.learner.name not in ("file", "stackelberg") and model.leads.any():
            notes.append("Only the rules `file` and `stackelberg` let the leaders foresee the followers.")
        if self.learner.name == "lss" and self.tol and not np.any(ended.codes == CONVERGED):
            notes.append("`lss` needs costs that curve in their owners' actions. In a bilinear game, try `cgd`.")
        if np.isnan(ended.state.x).any():
            notes.append("A step is undefined outside a cost's domain, or where the rule's linear system is singular.")
        return notes


def run(game: Checked, rule: Any = "file", **options: Any) -> Runs:
    """Runs a rule, or each of a list of rules. `plan` has the options."""
    return _executed(plan(game, rule, **options))


def plan(
    game: Checked,
    rule: Any = "file",
    *,
    rate: Any = None,
    steps: int | None = None,
    tol: float | None = None,
    start: Mapping[str, Any] | None = None,
    starts: Mapping[str, Any] | int | None = None,
    noise: float | None = None,
    optimizer: str | None = None,
    every: int | None = None,
    path_angle: bool = False,
    seed: int | None = None,
    **unknown: Any,
) -> list[Plan]:
    """A plan for each rule: a call such as "lola(alpha=0.3)", one from `game.rule`, or the user's init/step pair."""
    for name in unknown:
        known = plan.__kwdefaults__ or {}
        raise GameError(f"`run` has no option `{name}`", remedy=suggestion(name, known, f"It has {listing(known)}."))
    seed = whole(0 if seed is None else seed, "the seed", 0, 2**32 - 1)
    steps = steps if steps is None else whole(steps, "the number of steps", 0, limits.STEPS)
    every = every if every is None else whole(every, "`every`", 1, limits.STEPS)
    tol = TOLERANCE if tol is None else amount(game, tol, "the tolerance")
    if not isinstance(starts, Mapping | None):
        starts = whole(starts, "the number of starts", 1, limits.START_ENTRIES)
    z, plans = starting_actions(game, start, starts, seed), []
    rules = list(rule) if isinstance(rule, list | tuple) and not is_pair(rule) else [rule]
    learners = [_learner(game, one, rate, optimizer=optimizer, noise=noise, seed=seed) for one in rules or ["file"]]
    if path_angle and any(isinstance(learner, OwnLearner) for _, learner, _ in learners):
        raise GameError("a path-angle needs the rule's field, which an init/step pair does not give")
    for label, learner, setting in learners:
        most = MOST_RANDOM_STEPS if learner.is_random else MOST_STEPS
        ceiling = min(max(DEFAULT_WORK // (len(z) * work(game.model)), FEWEST_STEPS), most) if steps is None else steps
        made = Plan(label, learner, setting, False, z, ceiling, tol, every, path_angle=bool(path_angle))
        if missing_rates(learner, setting).any():
            learner, setting = with_default_steps(learner, setting, made.x)
            made = replace(made, learner=learner, setting=setting, rate_chosen=True)
        plans.append(made)
    return plans


def _learner(game: Checked, rule: Any, rate: Any, **options: Any) -> tuple[str, Learner, Setting]:
    if isinstance(rule, str | None):
        return (rule or "file").strip(), *learner_for(game, rule or "file", rate, draws=True, **options)
    if isinstance(rule, Stepper) and rule.learner.model is game.model:
        return rule.name, rule.learner, rule.setting
    learner, setting = own_learner(game.model, rule)
    return learner.name, learner, setting


def _executed(plans: Sequence[Plan]) -> Runs:
    done, interrupted = [], False
    for one in plans:
        try:
            ended = one.drive()
            done.append(one.result(ended))
            interrupted = ended.interrupted
        except KeyboardInterrupt:
            if not done:
                raise
            interrupted = True
        if interrupted:
            break

    def replay() -> Runs:
        recorded = {"every": 1, "records": RECORDS_OF_A_PLOT}
        pairs = zip(plans, done, strict=False)
        return _executed([replace(one, steps=int(batch.steps.max()), **recorded) for one, batch in pairs])  # type: ignore[arg-type]

    return Runs(plans[0].learner.model, tuple(done), interrupted, replay)

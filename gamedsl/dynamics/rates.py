"""The rate that is used when nobody gives one.

The field's largest slope L at the starts suggests 1/L. Short trial runs then choose among the round numbers near it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gamedsl import progress
from gamedsl.dynamics.calls import missing_rates
from gamedsl.dynamics.driver import Ended, drive
from gamedsl.dynamics.engine import Engine, work
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.pace import Paced
from gamedsl.dynamics.runs import CONVERGED, CYCLE, DIVERGED
from gamedsl.dynamics.systems import generic_vector
from gamedsl.model.evaluate import NUMPY

MOST_TRIAL_STARTS = 32
TRIAL_WORK = 2**19
TRIAL_STEPS = (256, 2048)
RUNGS_BELOW, RUNGS_ABOVE = 11, 15
UNLIKE_SCALES = 100  # players whose slopes differ by more than this get their own rates
LINEARISED_UP_TO = 200
ADAM_RATE, RANDOM_ADAM_RATE = 0.02, 0.002
MOST_PROBED_ALONE = 8  # players
POWER_ITERATIONS = 6

# A trial scores 1 if it converges, and otherwise a tenth for each digit by which v fell.
CYCLED, THROWN = -0.5, -2
ON_ITS_WAY = 0.2
UNPROVEN = 0.9  # the most for a rate at which no trial has converged
CLEARLY_BETTER, MOSTLY_CONVERGED = 0.1, 0.7

LONG_TRIAL_WORK = 2**24
LONG_TRIAL_STEPS = (2048, 65_536)
PACED_TRIAL_STEPS = 8192
CAUTION = 1e-6  # paced steps begin this far below a rate that failed; they soon lengthen

SETTLING_RECORDS = 64
FEWEST_TO_SETTLE = 100
SETTLED = 0.1  # of the way from its start to where a run stays


class _Choice(NamedTuple):
    rates: np.ndarray
    score: float  # of its trial; 1 if every run converged


def with_default_rate(learner: Learner, setting: Setting, x: np.ndarray) -> Setting:
    """The setting with a rate for every entry, chosen for the first few rows of x. Under randomness it decays."""
    return _with_rate(learner, setting, _first_few(learner, x))[0]


def with_default_steps(learner: Learner, setting: Setting, x: np.ndarray) -> tuple[Learner, Setting]:
    """As `with_default_rate`; but where that rate does not arrive, and steps that set their own pace do, those.

    That happens when the slope changes by orders of magnitude on the way, as it does for powers and logarithms.
    """
    x = _first_few(learner, x)
    fixed, has_converged = _with_rate(learner, setting, x)
    needs_one_rate = learner.adam or learner.is_random or learner.rests_by_rate(setting)
    if has_converged or needs_one_rate or not missing_rates(learner, setting).all():
        return learner, fixed
    steps = int(np.clip(LONG_TRIAL_WORK // (len(x) * work(learner.model)), *LONG_TRIAL_STEPS))
    codes = _trial(learner, fixed, x, steps).codes
    if np.isin(codes, (CONVERGED, CYCLE)).all():
        return learner, fixed
    paced = Paced.of(learner), fixed._replace(rate=CAUTION * fixed.rate)
    arrivals = _trial(*paced, x, min(steps, PACED_TRIAL_STEPS)).codes == CONVERGED
    return paced if arrivals.sum() > np.isin(codes, (CONVERGED, CYCLE)).sum() else (learner, fixed)


def _with_rate(learner: Learner, setting: Setting, x: np.ndarray) -> tuple[Setting, bool]:
    """Also whether every trial at that rate converged."""
    missing = missing_rates(learner, setting)
    if not missing.any():
        return setting, False
    field, choices = _Field(Engine(learner, setting), missing), []
    with np.errstate(all="ignore"):
        for weights in [1.0] if learner.adam else field.weightings(x):
            choices.append(_choice(field, _Trials(learner, setting, x, missing * weights)))
            if choices[-1].score == 1 or learner.is_random:
                break
        rates, score = max(choices, key=lambda choice: choice.score)
        setting = setting._replace(rate=rates)
        if learner.is_random and missing.all() and not learner.adam:
            setting = setting._replace(decay=np.float64(1 / _steps_to_settle(learner, setting, x)))
    return setting, score == 1


def _choice(field: "_Field", trials: "_Trials") -> _Choice:
    learner, x, weights = trials.learner, trials.x, trials.weights
    slope = field.largest_slope(x, weights)
    suggested = _rung(1.5 / slope)
    if learner.adam:  # its rate is the length of a step, so it must suit the way to where v would vanish
        way = np.fmax(np.median(np.abs(field.values(x)).max(axis=1)) / slope, 1)
        suggested = _rung((RANDOM_ADAM_RATE if learner.is_random else ADAM_RATE) * way)
    if learner.is_random:
        return _Choice(trials.rates(trials.safe(suggested)), 0)
    if best := trials.best(suggested):
        return best
    return _Choice(trials.rates(min(trials.safe(suggested - 2), _rung(field.spiralling_rate(x[0], weights)))), 0)


def _steps_to_settle(learner: Learner, setting: Setting, x: np.ndarray) -> float:
    """A round number of steps in which noisy runs reach the place where they stay. A rate must not fall sooner."""
    steps = _trial_steps(learner)
    trail = _trial(learner, setting, x, steps, every=steps // SETTLING_RECORDS).trail
    assert trail
    offsets = trail.x - trail.x[:, SETTLING_RECORDS // 2 :].mean(axis=1, keepdims=True)
    has_arrived = offsets * offsets[:, :1] <= SETTLED * offsets[:, :1] ** 2
    arrivals = np.quantile(has_arrived.argmax(axis=1), 0.75, axis=0) * trail.every
    return _rate(_rung(max(arrivals.max(), FEWEST_TO_SETTLE)))


def _trial(learner: Learner, setting: Setting, x: np.ndarray, steps: int, **options: Any) -> Ended:
    with progress.listening(None):
        ended = drive(learner, setting, x, steps=steps, **options)
    if ended.interrupted:
        raise KeyboardInterrupt
    return ended


def _trial_steps(learner: Learner) -> int:
    return int(np.clip(TRIAL_WORK // work(learner.model), *TRIAL_STEPS))


def _first_few(learner: Learner, x: np.ndarray) -> np.ndarray:
    return x[: int(np.clip(TRIAL_WORK // (TRIAL_STEPS[1] * work(learner.model)), 1, MOST_TRIAL_STARTS))]


def _rate(rung: int) -> float:
    """1, 2, 5, 10, … for 0, 1, 2, 3, …"""
    return float(f"{(1, 2, 5)[rung % 3]}e{rung // 3}")


def _rung(rate: float) -> int:
    """The highest rung that is not above a rate."""
    rate = float(np.clip(np.nan_to_num(rate, nan=1.0), 1e-200, 1e200))
    near = round(3 * np.log10(rate))
    return near if _rate(near) <= rate * (1 + 1e-6) else near - 1


@dataclass(frozen=True, eq=False)
class _Field:
    """The field at rate 0, differentiated by differences: that needs no program but the run's own."""

    engine: Engine
    moving: np.ndarray

    def values(self, x: np.ndarray) -> np.ndarray:
        batch = self.engine.begin(x, {"rate": np.zeros(x.shape)}, np.zeros(len(x)), watched=True).reopened()
        return self._tangent(self.engine.field_at(batch, x))

    def derivative(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        lengths = np.abs(u).max(axis=1, keepdims=True)
        step = 1e-6 * _sizes(x)[:, None] / np.where(lengths > 0, lengths, 1)
        here, ahead, behind = np.split(self.values(np.concatenate([x, x + step * u, x - step * u])), 3)
        change = np.where(np.isfinite(ahead), ahead - here, here - behind)
        return np.where(np.abs(change) > 1e-14 * np.abs(here), change / step, 0)

    def weightings(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Relative rates to try: those that level the players' whole slopes, then those that level their curvatures.

        The second kind does not depend on the players' units, but says nothing where a cost is linear in its owner.
        """
        model = self.engine.learner.model
        points = np.concatenate([x, 0.5 * x, 0.1 * x, x + np.sign(x) * _sizes(x)[:, None]])
        yield (first := _levelling(self._slopes(points, True))[model.owners])
        if 1 < model.player_count <= MOST_PROBED_ALONE:
            own = [self._slopes(points, model.owners == player)[player] for player in range(model.player_count)]
            if not np.array_equal(second := _levelling(np.array(own))[model.owners], first):
                yield second

    def _slopes(self, points: np.ndarray, moved: np.ndarray | bool) -> np.ndarray:
        """[player, point]: how fast each player's part of the field changes with some of the entries."""
        model = self.engine.learner.model
        slopes = np.zeros((model.player_count, len(points)))
        for seed in range(2):
            probes = self._tangent(np.tile(moved * generic_vector(model.size, seed), (len(points), 1)))
            np.maximum.at(slopes, model.owners, np.abs(self.derivative(points, probes)).T)
        return slopes

    def largest_slope(self, x: np.ndarray, weights: np.ndarray) -> float:
        """Of the weighted field. A constant one counts as one that changes by its own size over the size of x."""
        largest = self._stretch(x, weights, 1.0)
        if weights.max() > 1:  # they may stand for the units of actions rather than of costs
            largest = np.minimum(largest, self._stretch(x, np.sqrt(weights), np.sqrt(weights)))
        largest = np.where(largest > 0, largest, np.abs(weights * self.values(x)).max(axis=1) / _sizes(x))
        usable = largest[np.isfinite(largest) & (largest > 0)]
        return float(np.quantile(usable, 0.9)) if usable.size else 1.0

    def _stretch(self, x: np.ndarray, left: np.ndarray, right: np.ndarray | float) -> np.ndarray:
        """The most that left · Dv · right lengthens a vector in a power iteration, at each row of x."""
        u, largest = self._tangent(np.tile(generic_vector(x.shape[1]), (len(x), 1))), np.zeros(len(x))
        for _ in range(POWER_ITERATIONS):
            u = left * self.derivative(x, right * u / np.linalg.norm(u, axis=1, keepdims=True))
            largest = np.fmax(largest, np.linalg.norm(u, axis=1))
        return largest

    def spiralling_rate(self, x: np.ndarray, weights: np.ndarray) -> float:
        """min Re λ/|λ|², at which a slow inward spiral is fastest; infinite if the field is no such spiral here."""
        if len(x) > LINEARISED_UP_TO:
            return np.inf
        jacobian = weights * self.derivative(np.tile(x, (len(x), 1)), self._tangent(np.eye(len(x))))
        values = np.linalg.eigvals(np.nan_to_num(jacobian))
        values = values[np.abs(values) > 1e-6 * np.abs(values).max()]
        is_spiral = values.size and np.all(values.real > 1e-4 * np.abs(values))
        return float(np.min(values.real / np.abs(values) ** 2)) if is_spiral else np.inf

    def _tangent(self, u: np.ndarray) -> np.ndarray:
        return self.engine.learner.coordinates.tangent(u, np.broadcast_to(self.moving, u.shape), NUMPY)


@dataclass(frozen=True, eq=False)
class _Trials:
    learner: Learner
    setting: Setting
    x: np.ndarray
    weights: np.ndarray  # of the rate on each entry; 0 where one is given

    @property
    def steps(self) -> int:
        return TRIAL_STEPS[0] if self.learner.is_random else _trial_steps(self.learner)

    def rates(self, rung: int) -> np.ndarray:
        return np.where(self.weights > 0, self.weights * _rate(rung), self.setting.rate)

    def best(self, suggested: int) -> _Choice | None:
        """The rung that gets furthest, and where there is a choice one below the highest, to leave a margin."""
        near = [suggested, suggested - 1]
        scores = self._scores(near)
        if np.all(scores == 1) or (self.steps < TRIAL_STEPS[1] and scores.min() > 0):
            return _Choice(self.rates(suggested - 1), scores[1])
        lower = list(range(suggested - 2, suggested - RUNGS_BELOW - 1, -1))
        rungs, scores = near + lower, np.append(scores, self._scores(lower))
        # A start beside a pole overstates the slope. But long steps also fling logits to whichever bound is nearest.
        if scores.max() < (ON_ITS_WAY if self.learner.coordinates.in_logits.any() else 1):
            higher = list(range(suggested + 1, suggested + RUNGS_ABOVE + 1))
            bold = self._scores(higher, converged_only=True)
            if bold.max() >= max(scores.max() + CLEARLY_BETTER, MOSTLY_CONVERGED):
                least = higher[int(np.argmax(bold >= bold.max() - CLEARLY_BETTER))]
                return _Choice(self.rates(least - 2), UNPROVEN * bold.max())  # a run has more steps than a trial
        top = int(scores.argmax())
        # If shorter steps cycle, longer ones that have not converged only seem to be on their way.
        if scores[top] <= 0 or (scores[top] < 0.5 and scores[top:].min() < 0):
            return None
        chosen = top + 1 if top + 1 < len(rungs) and scores[top + 1] >= 0.3 * scores[top] else top
        return _Choice(self.rates(rungs[chosen]), scores[chosen])

    def safe(self, suggested: int) -> int:
        """The highest rung below the suggested one at which no trial diverges, unless all do."""
        for rung in range(suggested - 1, suggested - RUNGS_BELOW, -2):
            if not np.any(self._run([rung])[0] == DIVERGED):
                return rung
        return suggested - 1

    def _scores(self, rungs: list[int], converged_only: bool = False) -> np.ndarray:
        """1 for a run that converges, less for one on its way, and below 0 for one that cycles or diverges."""
        codes, remaining = self._run(rungs)
        digits = -np.log10(np.nan_to_num(remaining, nan=1.0))
        underway = np.where((digits > 1) & (not converged_only), np.minimum(digits / 10, UNPROVEN), 0)
        ends = [codes == CONVERGED, codes == DIVERGED, codes == CYCLE]
        return np.select(ends, [1, THROWN, CYCLED], underway).mean(axis=1)

    def _run(self, rungs: list[int]) -> tuple[np.ndarray, np.ndarray]:
        rates = np.repeat([self.rates(rung) for rung in rungs], len(self.x), axis=0)
        x = np.tile(self.x, (len(rungs), 1))
        ended = _trial(self.learner, self.setting, x, self.steps, varied={"rate": rates})
        return ended.codes.reshape(len(rungs), -1), ended.remaining.reshape(len(rungs), -1)


def _levelling(slopes: np.ndarray) -> np.ndarray:
    """For each player 1, or a power of ten if its slopes are far smaller than the others' at every point."""
    ratios = np.fmin.reduce(np.where(slopes > 0, slopes.max(axis=0) / slopes, np.nan), axis=1)
    return np.where(ratios > UNLIKE_SCALES, 10 ** np.floor(np.log10(ratios)), 1)


def _sizes(x: np.ndarray) -> np.ndarray:
    sizes = np.abs(x).max(axis=1)
    return np.where(sizes > 0, sizes, 1)

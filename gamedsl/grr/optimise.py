"""Optimize, line 10 of Algorithm 1: any learning rule, run from the ends of a batch of rides."""

from dataclasses import dataclass

import numpy as np

from gamedsl import limits, progress
from gamedsl.dynamics.calls import missing_rates, whole
from gamedsl.dynamics.driver import Ended, drive
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.pace import Paced, can_be_paced
from gamedsl.dynamics.rates import with_default_rate
from gamedsl.dynamics.runs import CYCLE, STATUSES
from gamedsl.equilibria.nonsmooth.kinks import is_smooth
from gamedsl.grr.terrain import SATURATED, Terrain

STEP_WORK, FEWEST_STEPS, MOST_STEPS = 10**7, 2048, 16384
POLISHED, UNPOLISHED = 1e-6, 1e-10  # tolerances; Newton's method finishes only on the game's own field
RECORDS, DRAWN_RECORDS = 32, 256  # of a path, and of one that is drawn in the plane
LYAPUNOV_STEPS = 16
TRIAL_STARTS = 8


@dataclass(frozen=True, eq=False)
class Descent:
    """One run of the rule."""

    path: np.ndarray  # a row of actions for each recorded step
    status: str  # as in `run`

    @property
    def tail(self) -> np.ndarray:
        return self.path[len(self.path) // 2 :]


class Optimiser:
    """A rule, with rates that suit the surroundings of the starts x.

    Unless the call `insists` on its rate, plain steps set their own pace. A file's rates then give only the players'
    relative speeds, so that they need not be tuned again when a param rescales the costs.
    """

    def __init__(
        self, terrain: Terrain, learner: Learner, setting: Setting, x: np.ndarray, steps: int | None, insists: bool
    ) -> None:
        usual = np.clip(STEP_WORK // terrain.system.work, FEWEST_STEPS, MOST_STEPS)
        self.terrain = terrain
        self.steps = whole(usual if steps is None else steps, "the number of steps", 1, limits.STEPS)
        # A rule's arguments are tuned together with the file's rate, so there it stands too.
        insists = insists or bool(setting.arguments and not missing_rates(learner, setting).all())
        is_paced = can_be_paced(learner, setting) and not insists
        self.learner = Paced.of(learner, is_smooth(terrain.system)) if is_paced else learner
        around = np.resize(x, (TRIAL_STARTS, x.shape[1]))
        around = terrain.feasible(
            around + terrain.units(around) * np.random.default_rng(0).uniform(-1, 1, around.shape)
        )
        self.setting = with_default_rate(self.learner, setting, around)

    @property
    def rates(self) -> np.ndarray:
        """One a player; NaN where no one number is the rate."""
        rates = self.terrain.system.by_player.max(self.setting.rate)
        return rates * np.nan if isinstance(self.learner, Paced) or self.learner.rule.jumps else rates

    @property
    def follows_own_field(self) -> bool:
        """Whether the rule is the game's own, with players who learn equally fast."""
        is_plain_game = not (self.terrain.model.is_conjectural or self.terrain.model.leads.any())
        return is_plain_game and self.learner.name in ("file", "simgrad") and not np.ptp(self.setting.rate) > 0

    @property
    def tol(self) -> float:
        return POLISHED if self.learner.name in ("file", "simgrad") else UNPOLISHED

    def run(self, x: np.ndarray, steps: int, tol: float, records: int | None = None) -> Ended:
        with progress.listening(None):
            every = 1 if records else None
            ended = drive(self.learner, self.setting, x, steps=steps, tol=tol, every=every, records=records or 0)
        if ended.interrupted:
            raise KeyboardInterrupt
        self.terrain.evaluations += int(ended.steps.sum())
        return ended

    def some_steps(self, x: np.ndarray) -> np.ndarray:
        return self.run(x, LYAPUNOV_STEPS, POLISHED**3).state.x


def optimize(optimiser: Optimiser, x: np.ndarray) -> list[Descent]:
    """Run the rule from each row of x. A cycle counts if it lasts through a second run, which traces it closely."""
    ended = optimiser.run(x, optimiser.steps, optimiser.tol, DRAWN_RECORDS if x.shape[1] <= 2 else RECORDS)
    paths = _paths(optimiser.terrain, ended)
    # An orbit that closes in on the corners slows down without end, so a second look would see only one of them.
    inside = (np.abs(ended.state.x) * optimiser.terrain.coordinates.in_logits).max(axis=1) < 5 * SATURATED
    if len(cycling := np.flatnonzero((ended.codes == CYCLE) & inside)):
        orbits = optimiser.run(ended.state.x[cycling], int(ended.steps[cycling].max()), optimiser.tol, DRAWN_RECORDS)
        ended.codes[cycling] = orbits.codes
        for row, orbit in zip(cycling, _paths(optimiser.terrain, orbits), strict=True):
            paths[row] = np.vstack([paths[row], orbit])
    return [Descent(path, STATUSES[code]) for path, code in zip(paths, ended.codes, strict=True)]


def _paths(terrain: Terrain, ended: Ended) -> list[np.ndarray]:
    """Without the records in which a run that has ended repeats its last step."""
    assert ended.trail
    return [
        z[np.diff(steps, prepend=-1) > 0]
        for z, steps in zip(terrain.actions(ended.trail.x), ended.trail.steps, strict=True)
    ]

"""The one loop that runs a learner from a batch of starts. It owns the step budget, the statuses and the history."""

from dataclasses import dataclass

import jax
import numpy as np

from gamedsl import limits, progress
from gamedsl.dynamics.engine import Batch, Engine, Varied
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.dynamics.monitor import Monitor, escaped, next_look
from gamedsl.dynamics.runs import DIVERGED, RUNNING

TOLERANCE = 1e-8
ENTRIES_AT_ONCE = 2**18  # of x. Watching a run takes some fifty times the memory of its state.


class Trail:
    """Every so many steps of each run. When it is full it drops every other record, and goes on at half the pace."""

    def __init__(self, every: int, capacity: int) -> None:
        self.every, self.capacity = every, max(capacity, 2)
        self.records: list[tuple[np.ndarray, np.ndarray, np.ndarray | None]] = []

    def due(self, taken: int) -> int:
        return (taken // self.every + 1) * self.every

    def add(self, steps: np.ndarray, state: State) -> None:
        self.records.append(jax.tree.map(np.copy, (steps, state.x, state.multipliers)))

    def thin(self) -> None:
        if len(self.records) >= self.capacity:
            self.records, self.every = self.records[::2], 2 * self.every

    @property
    def steps(self) -> np.ndarray:
        """[start, record]. A run that has ended repeats its last step."""
        return self._stacked(0)

    @property
    def x(self) -> np.ndarray:
        return self._stacked(1)

    @property
    def multipliers(self) -> np.ndarray | None:
        return None if self.records[0][2] is None else self._stacked(2)

    def _stacked(self, part: int) -> np.ndarray:
        return np.stack([record[part] for record in self.records], axis=1)  # type: ignore[misc]


@dataclass(eq=False)
class Ended:
    """Where each start has got to."""

    state: State
    codes: np.ndarray  # positions in STATUSES
    steps: np.ndarray
    remaining: np.ndarray  # the size of v at the end, as a share of that at the start; NaN with tol=0
    trail: Trail | None
    interrupted: bool = False

    def update(self, rows: np.ndarray, state: State, steps: int) -> None:
        for whole, part in zip(jax.tree.leaves(self.state), jax.tree.leaves(state), strict=True):
            whole[slice(None) if len(rows) == len(whole) else rows] = part
        self.steps[rows] = steps


def drive(
    learner: Learner,
    setting: Setting,
    x: np.ndarray,
    *,
    steps: int,
    tol: float = TOLERANCE,
    varied: Varied | None = None,
    streams: np.ndarray | None = None,
    every: int | None = None,
    records: int = limits.HISTORY_RECORDS,
) -> Ended:
    """Runs from each row of x, in learning coordinates, until it ends or has taken the steps. With tol=0 none ends.

    `varied` holds parts of the setting with a row for each start. `streams` numbers the starts, for their random
    draws: give it when x is a part of a larger batch. Ctrl-C ends the call, which returns what it has.
    """
    engine, count = Engine(learner, setting), len(x)
    batch = engine.begin(x, varied or {}, streams, watched=tol > 0)
    room = limits.HISTORY_ENTRIES // (x.size + count * learner.model.player_count)
    trail = Trail(every, min(room, records)) if every else None
    state = jax.tree.map(np.array, batch.state)
    ended = Ended(state, np.full(count, RUNNING), np.zeros(count, int), np.full(count, np.nan), trail)
    # A record of the trail holds every start at one step, so with a trail they all go together.
    at_once = count if trail else max(ENTRIES_AT_ONCE // x.shape[1], 2)
    try:
        for first in range(0, count, at_once):
            part = slice(first, min(first + at_once, count))
            _drive_part(engine, batch.rows(part), np.arange(part.start, part.stop), ended, steps, tol)
    except KeyboardInterrupt:
        ended.interrupted = True
    if not tol:
        ended.codes[escaped(ended.state.x, x)] = DIVERGED
    if trail:
        trail.add(ended.steps, ended.state)
    return ended


def _drive_part(engine: Engine, batch: Batch, rows: np.ndarray, ended: Ended, steps: int, tol: float) -> None:
    """Takes some consecutive starts to their ends, and keeps their rows of `ended` up to date."""
    monitor, trail, taken, reached = Monitor(engine, tol), ended.trail, 0, rows[-1] + 1
    activity = "Learning" if engine.learner.name == "file" else f"Running {engine.learner.name}"
    batch = batch.reopened() if tol else batch
    while len(rows) and taken < steps:
        if trail and taken % trail.every == 0:
            trail.add(ended.steps, ended.state)
            trail.thin()
        look = min(next_look(taken), steps) if tol else steps
        batch, more = engine.run_briefly(batch, min(look, trail.due(taken) if trail else look) - taken)
        taken += more
        ended.update(rows, batch.state, taken)
        if tol and taken == look:
            ended.codes[rows] = monitor.look(batch, taken, is_last=taken == steps)
            going = ended.codes[rows] == RUNNING
            if taken == steps or not going.all():
                ended.remaining[rows] = monitor.remaining
            if not going.all():
                batch, rows = batch.rows(going), rows[going]
                monitor.keep(going)
            batch = batch.reopened()
        progress.report(activity, reached - len(rows) * (1 - taken / steps), len(ended.codes))

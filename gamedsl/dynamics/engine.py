"""The compiled loop around a learner's step, for a batch of starts, and what it notes on the way for the monitor."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.program import loop, resident
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model

SECONDS_A_CALL = 0.25  # a compiled loop cannot be interrupted
CALLS_OF_OVERHEAD = 4
WORK_OF_FIRST_CALL = 2**14

# The parts of a Setting that differ by start: "rate", "noise", and "params" and "arguments" by name.
Varied = Mapping[str, Any]


class Window(NamedTuple):
    """What a stretch of steps did to the actions and multipliers, which lie end to end."""

    low: Array
    high: Array
    length: Array  # of the path of each entry
    last: Array  # where the last step began
    x: Array  # the same point in learning coordinates
    v: Array  # there
    held: Array  # the entries that the last step left at a bound


class Batch(NamedTuple):
    state: State
    varied: Varied
    window: Window | None  # None in a run that nobody watches, whose step then carries nothing else

    def rows(self, chosen: Array) -> "Batch":
        return jax.tree.map(lambda leaf: leaf[chosen], self)

    def reopened(self) -> "Batch":
        """With an empty window. The first one starts from NaN, which counts as no distance."""
        x, multipliers = self.state.x, self.state.multipliers
        shape = (len(x), x.shape[1] + (0 if multipliers is None else multipliers.shape[1]))
        window = self.window or Window(None, None, None, np.full(shape, np.nan), x, x, np.zeros(x.shape, bool))
        empty = {"low": np.full(shape, np.inf), "high": np.full(shape, -np.inf), "length": np.zeros(shape)}
        return self._replace(window=window._replace(**empty))


def work(model: Model) -> int:
    """Roughly, the cost of one step from one start."""
    return model.size + sum(value.size for value in model.params.values()) // 16


class Engine:
    def __init__(self, learner: Learner, setting: Setting) -> None:
        def step(batch: Batch, shared: Setting) -> Batch:
            return _step(learner, batch, shared)

        self.learner, self.setting = learner, setting
        self._loop = loop(learner.key("run"), step)
        self._shared = resident(setting)
        self._pace: float | None = None  # steps of one start in one call
        self._quickest = np.inf  # seconds for one start in any call so far
        self._had_several = False

    def begin(self, x: np.ndarray, varied: Varied, streams: np.ndarray | None, watched: bool) -> Batch:
        """With no window yet. Watched runs carry their own rates, so that trying rates needs no other program."""
        state = self.learner.init(x, np.arange(len(x), dtype=np.uint32) if streams is None else np.uint32(streams))
        varied = {part: values for part, values in varied.items() if jax.tree.leaves(values)}
        rates = {"rate": np.broadcast_to(self.setting.rate, x.shape)} if watched else {}
        return Batch(state, rates | varied, None)

    def run(self, batch: Batch, steps: int) -> Batch:
        count = len(batch.state.x)
        self._had_several |= count > 1
        if count == 1 and self._had_several and self._loop.form == "scalar":  # one row alone has a kernel of its own
            return self._loop(batch.rows([0, 0]), self._shared, steps).rows([0])
        return self._loop(batch, self._shared, steps)

    def run_briefly(self, batch: Batch, most: int) -> tuple[Batch, int]:
        """As many of the steps as fit in one short call, and their number."""
        count = len(batch.state.x)
        pace = self._pace or WORK_OF_FIRST_CALL / work(self.learner.model)
        steps, began = int(min(max(pace / count, 1), most)), time.perf_counter()
        batch = self.run(batch, steps)
        seconds = (time.perf_counter() - began) / count
        # Moving a huge batch in and out can itself outlast a short call. Fewer steps would only pay that more often.
        self._quickest = min(self._quickest, seconds)
        self._pace = steps * max(SECONDS_A_CALL, CALLS_OF_OVERHEAD * self._quickest * count) / seconds
        return batch, steps

    def field_at(self, batch: Batch, x: np.ndarray) -> np.ndarray:
        """v at other points, with everything else as it is in a watched batch."""
        window = self.run(batch._replace(state=batch.state._replace(x=x)), 1).window
        assert window
        return window.v


def _step(learner: Learner, batch: Batch, shared: Setting) -> Batch:
    (state, varied, window), coordinates = batch, learner.coordinates
    own = {
        part: getattr(shared, part) | values if isinstance(values, dict) else values for part, values in varied.items()
    }
    setting = shared._replace(**own)
    following, v = learner.advance(state, setting)
    if window is None:
        return Batch(following, varied, None)
    now = coordinates.actions(state.x, setting.params)
    now = now if state.multipliers is None else jnp.concatenate([now, state.multipliers])
    distance = jnp.abs(now - window.last)
    length = window.length + jnp.where(distance > 0, distance, 0)
    held = jnp.asarray(coordinates.held(following.x, setting.params))
    low, high = jnp.minimum(window.low, now), jnp.maximum(window.high, now)
    return Batch(following, varied, Window(low, high, length, now, state.x, v, held))

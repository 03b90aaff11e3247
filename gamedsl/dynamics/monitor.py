"""Tells convergence, cycles and divergence apart, at any scale.

Runs are looked at after windows whose length grows with the steps taken, eight to each epoch, and each epoch is twice
as long as the last. That schedule is fixed, so a start's fate depends on neither the batch nor the machine.
"""

from typing import NamedTuple

import jax
import numpy as np

from gamedsl.dynamics.engine import Batch, Engine, Window
from gamedsl.dynamics.runs import CONVERGED, CYCLE, DIVERGED, RUNNING
from gamedsl.dynamics.systems import generic_vector
from gamedsl.model.evaluate import NUMPY

SHORTEST_WINDOW, WINDOWS_AN_EPOCH = 4, 8
FIRST_EPOCH = 32
EPOCHS_KEPT = 4  # the last three, and the one under way
FIRST_CYCLE, FIRST_CYCLE_OF_JUMPS = 1024, 128  # the steps after which a cycle may end a run
ROUNDING = 1e-14
ESCAPED = 1e20  # times the size of the start
FAR = 10  # likewise
FADED = 1e-8  # of v at the start
JUMP = 3  # a v that merely flips its sign changes by less than this many times its size
EVEN = (1.999, 2.2)  # the gain of an epoch over the last one's
EASING = 1e-9
SATURATED = 1e-2  # of an action's range
SAME_ORBIT, SIMILAR_ORBIT = 1e-3, 5e-2
LEAST_LOOPS = 1.75
# An entry near 0 is measured against these shares of its own largest size, and of the largest entry.
OF_PEAK, OF_LARGEST = 1e-3, 1e-5


class Epoch(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    length: np.ndarray


class Record(NamedTuple):
    """What is remembered of each run."""

    first: np.ndarray  # its actions and multipliers at the start
    peak: np.ndarray  # and the largest size that each has had
    steepest: np.ndarray  # the largest slope, in actions, that each entry in logits has had
    first_force: np.ndarray
    force: np.ndarray  # the size of v in the directions that no bound blocks
    is_easing: np.ndarray  # whether that fell in the last window
    lately: np.ndarray  # its largest size in the last few windows, since it can dip once in each turn of a spiral
    unrest: np.ndarray  # how far it moved in the last window, in tolerances
    epochs: tuple[Epoch, ...]


def next_look(taken: int) -> int:
    length = max(SHORTEST_WINDOW, (1 << max(taken, 1).bit_length()) // (2 * WINDOWS_AN_EPOCH))
    return (taken // length + 1) * length if taken else 1


def escaped(x: np.ndarray, start: np.ndarray) -> np.ndarray:
    return ~(np.abs(x).max(axis=1) <= ESCAPED * np.maximum(np.abs(start).max(axis=1), 1))


class Monitor:
    def __init__(self, engine: Engine, tol: float) -> None:
        self.engine, self.tol = engine, tol
        self.coordinates, self.size = engine.learner.coordinates, engine.learner.model.size
        self.record: Record

    def keep(self, rows: np.ndarray) -> None:
        self.record = jax.tree.map(lambda leaf: leaf[rows], self.record)

    @property
    def remaining(self) -> np.ndarray:
        """The size of v as a share of that at the start; 1 for a run that goes round without closing in."""
        record = self.record
        with np.errstate(all="ignore"):
            share = record.lately / record.first_force
            if len(record.epochs) < EPOCHS_KEPT:
                return share
            first, _, third, _ = record.epochs
            width, earlier = ((epoch.high - epoch.low).max(axis=1) for epoch in (third, first))
            return np.where((third.length.max(axis=1) > 1.5 * width) & (width > 0.8 * earlier), 1, share)

    def look(self, batch: Batch, taken: int, is_last: bool) -> np.ndarray:
        """Each run's status at the end of a window."""
        assert batch.window
        with np.errstate(all="ignore"):
            force = self._force(batch, batch.window.v)
            self._remember(batch.window, force, taken)
            codes = self._at_rest(batch) if taken > 1 else np.full(len(force), RUNNING)
            if taken >= FIRST_EPOCH and taken & (taken - 1) == 0:
                epochs = (*self.record.epochs, _empty(batch.window))
                self.record = self.record._replace(epochs=epochs[-EPOCHS_KEPT:])
                if taken >= (FIRST_CYCLE_OF_JUMPS if self.engine.learner.rule.jumps else FIRST_CYCLE):
                    codes[(codes == RUNNING) & self._circles(SAME_ORBIT)] = CYCLE
            if is_last:
                codes[(codes == RUNNING) & self._circles(SIMILAR_ORBIT)] = CYCLE
                codes[(codes == RUNNING) & self._runs_away()] = DIVERGED
            if (codes == CYCLE).any():
                codes[(codes == CYCLE) & self._only_trembles(batch.window)] = CONVERGED
            is_lost = escaped(batch.window.last[:, : self.size], self.record.first[:, : self.size])
            codes[is_lost | ~np.isfinite(batch.state.x).all(axis=1)] = DIVERGED
        return codes

    def _force(self, batch: Batch, v: np.ndarray) -> np.ndarray:
        assert batch.window
        return self.coordinates.tangent(v, ~batch.window.held & (batch.varied["rate"] != 0), NUMPY)

    def _remember(self, window: Window, force: np.ndarray, taken: int) -> None:
        size = np.abs(force).max(axis=1)
        if taken == 1:
            unknown = np.full(len(size), np.inf)
            forces = {"first_force": size, "force": size, "is_easing": size < 0, "lately": size}
            self.record = Record(
                window.last, 0 * window.last, 0 * force, **forces, unrest=unknown, epochs=(_empty(window),)
            )
        record = self.record
        *earlier, (low, high, length) = record.epochs
        epoch = Epoch(np.minimum(low, window.low), np.maximum(high, window.high), length + window.length)
        peak = np.maximum(record.peak, np.maximum(-window.low, window.high))
        steepest = (
            np.fmax(record.steepest, self._slopes(window.x, window.v)[0]) if self._has_logits else record.steepest
        )
        self.record = record._replace(
            peak=peak,
            steepest=steepest,
            force=size,
            is_easing=size < (1 - EASING) * record.force,
            lately=np.maximum(size, 0.75 * record.lately),
            epochs=(*earlier, epoch),
        )

    @property
    def _has_logits(self) -> bool:
        return bool(self.coordinates.in_logits.any())

    def _at_rest(self, batch: Batch) -> np.ndarray:
        """A run has converged when the way that it has left, summed as a geometric series, is within the tolerance."""
        window, record = batch.window, self.record
        assert window
        scale = self._scale(window)
        moved, tol = (window.high - window.low) / scale, np.full(len(scale), self.tol)
        saturated, is_pressed = self._saturation(batch)
        if saturated.any():
            tol[saturated.any(axis=1)] = np.sqrt(self.tol)
            moved[:, : self.size][saturated] = 0
        unrest = moved.max(axis=1) / tol
        shrinks = unrest * unrest <= record.unrest - unrest
        resting = (unrest <= 1) & (shrinks | (unrest * tol <= ROUNDING)) | (unrest * tol <= ROUNDING / 10)
        self.record = record._replace(unrest=unrest)
        codes = np.full(len(scale), RUNNING)
        if (rows := np.flatnonzero(resting & is_pressed)).size:
            nudge = np.clip(1e3 * tol[rows, None], 1e-6, 0.1) * generic_vector(self.size)
            lengths = np.where(record.peak[rows] > 0, scale[rows], 1e-3)[:, : self.size]
            nudge *= np.where(self.coordinates.in_logits, 1, lengths) * ~window.held[rows]
            codes[rows] = self._probed(batch.rows(rows), nudge, saturated[rows], rows)
        return codes

    def _scale(self, window: Window) -> np.ndarray:
        """The size of each entry, of which the tolerance is a share."""
        sizes = np.abs(window.last)
        largest = sizes[:, : self.size].max(axis=1, keepdims=True)
        floor = np.maximum(OF_PEAK * np.minimum(self.record.peak, 1), OF_LARGEST * largest)
        return np.maximum(sizes, floor) + np.finfo(float).tiny

    def _only_trembles(self, window: Window) -> np.ndarray:
        """Whether a whole epoch lay within the tolerance of the largest entry, as an inner solver's errors do."""
        epoch, largest = self.record.epochs[-2], self._scale(window)[:, : self.size].max(axis=1)
        return (epoch.high - epoch.low)[:, : self.size].max(axis=1) <= self.tol * largest

    def _probed(self, batch: Batch, nudge: np.ndarray, saturated: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Near a zero of v, a nudge changes v by far more than its size. Where v has only faded away, it does not."""
        assert batch.window
        here, there = (self._force(batch, self.engine.field_at(batch, batch.state.x + move)) for move in (0, nudge))
        change = np.abs(there - here)
        is_zero = ((JUMP * np.abs(here) <= change) | saturated).all(axis=1)
        is_flat = (change <= np.abs(here)).all(axis=1) & ~(batch.window.held | saturated).any(axis=1)
        is_flat &= ~self.coordinates.in_simplex.any()
        first_force = self.record.first_force[rows]
        is_lost = is_flat & self._is_far(batch.window.last, rows) & (self.record.force[rows] <= FADED * first_force)
        return np.where(is_lost, DIVERGED, np.where(is_zero & ~(is_flat & (first_force == 0)), CONVERGED, RUNNING))

    def _is_far(self, point: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        start = np.abs(self.record.first[rows, : self.size]).max(axis=1)
        return np.abs(point[:, : self.size]).max(axis=1) > FAR * np.maximum(start, 1)

    def _slopes(self, x: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For entries in logits: the size of the slope in actions, and the share of the range that lies downhill."""
        share = self.coordinates.shares(x)
        stretch = np.where(self.coordinates.in_simplex, share, share * (1 - share))
        slope = np.where(self.coordinates.in_logits & (stretch > 0), np.abs(v) / stretch, 0)
        return slope, np.where(v > 0, share, 1 - share)

    def _saturation(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The logits of runs that near a bound, and whether those runs have stopped gaining. Others count as so.

        A logit never arrives, and its action closes in only as 1/steps. So such a run is judged by what the players
        could still gain to first order, which also sees a logit that is slowly leaving a bound.
        """
        in_logits, model, window = self.coordinates.in_logits, self.coordinates.model, batch.window
        assert window
        if not self._has_logits or self.engine.learner.is_random:
            return np.zeros(window.x.shape, bool), np.ones(len(window.x), bool)
        # Far enough out, rounding makes v vanish whichever way the slope points. So it is read nearer in.
        x = self.coordinates.unsaturated(window.x)
        slope, room = self._slopes(x, window.v if np.array_equal(x, window.x) else self.engine.field_at(batch, x))
        nears_bound = (in_logits & (np.minimum(room, 1 - room) < SATURATED)).any(axis=1)
        steepest = np.zeros((model.player_count, len(slope)))
        np.maximum.at(steepest, model.owners, self.record.steepest.T)
        is_slight = slope * room <= 0.1 * np.sqrt(self.tol) * steepest.T[:, model.owners]
        is_still = (window.high - window.low <= SATURATED * self.record.peak.max(axis=1, keepdims=True))[:, : self.size]
        return in_logits & nears_bound[:, None], ~nears_bound | ((is_slight & is_still) | ~in_logits).all(axis=1)

    def _circles(self, within: float) -> np.ndarray:
        """Whether a run keeps going round in one box. A slow spiral's box changes twice as much in each epoch."""
        if len(self.record.epochs) < EPOCHS_KEPT or self.engine.learner.is_random:
            return np.zeros(len(self.record.force), bool)
        first, second, third, present = (Epoch(*(part[:, : self.size] for part in one)) for one in self.record.epochs)
        extent = third.high - third.low
        width = extent.max(axis=1)
        before, since = (_shift(*pair) / width for pair in ((first, second), (second, third)))
        loops = np.take_along_axis(third.length, extent.argmax(axis=1)[:, None], axis=1)[:, 0] / (2 * width)
        has_left = np.maximum(third.low - present.low, present.high - third.high).max(axis=1) > within * width
        is_steady = (since <= within) & (since <= 1.3 * before + 1e-9) & ~has_left
        is_visible = width > 100 * ROUNDING * np.maximum(-third.low, third.high).max(axis=1)
        return is_steady & is_visible & (loops >= LEAST_LOOPS)

    def _runs_away(self) -> np.ndarray:
        """Whether a run is far from its start, still goes further, and is not slowing down."""
        if len(self.record.epochs) < EPOCHS_KEPT:
            return np.zeros(len(self.record.force), bool)
        epochs = [Epoch(*(part[:, : self.size] for part in one)) for one in self.record.epochs]
        first, second, third, present = (np.maximum(-one.low, one.high).max(axis=1) for one in epochs)
        # At an even speed each epoch gains twice the last. If v still falls then, the goal is only far away.
        growth = (third - second) / (second - first)
        is_nearing = (growth < EVEN[1]) & self.record.is_easing & (not self.engine.learner.is_random)
        gains = (second > first) & (growth >= EVEN[0]) & ~is_nearing
        return gains & ~(np.abs(present) < third) & self._is_far(np.maximum(third, present)[:, None])


def _empty(window: Window) -> Epoch:
    return Epoch(*(np.full_like(window.low, value) for value in (np.inf, -np.inf, 0)))


def _shift(one: Epoch, other: Epoch) -> np.ndarray:
    return (np.abs(one.low - other.low) + np.abs(one.high - other.high)).max(axis=1)

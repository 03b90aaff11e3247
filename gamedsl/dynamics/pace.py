"""Steps that set their own pace, for when no rate is given and no one rate will do.

A weak focus needs short steps, a solution at infinite logits ever longer ones, and a start beside a pole tiny ones at
first. So the steps follow the rule's flow ẋ = −Γv, by the two-step Adams–Bashforth method, and lengthen or shorten to
keep the change in v from one step to the next small. A step that lands on a pole, or far up a wall, is taken back.
"""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.model.evaluate import Array

TURN, STRETCH = 0.08, 0.2  # the changes aimed at, across v and along it, beside its length
FIRST_PACE, SLOWEST, FASTEST = 0.03, 1e-5, 1e100  # as multiples of the rate
SLOWEST_ON_KINKS = 0.01  # v jumps there however short the steps are
LONGEST_LOGIT_STEP = 1.0
LEAST_FACTOR, MOST_FACTOR = 0.3, 1.3  # by which the pace changes in one step
SUDDEN, TOO_FAR = 4, 100  # changes in v, as multiples of that aimed at


class LastStep(NamedTuple):
    origin: Array
    velocity: Array  # at the origin, where no bound blocks it
    pace: Array


@dataclass(frozen=True, eq=False)
class Paced(Learner):
    """The rule, with its rates multiplied by a pace. It keeps its last step where an optimiser keeps its moments."""

    is_smooth: bool = True  # False if the field may jump, and runs must get past that

    @classmethod
    def of(cls, learner: Learner, is_smooth: bool = True) -> "Paced":
        return cls(**{field.name: getattr(learner, field.name) for field in fields(Learner)}, is_smooth=is_smooth)

    def key(self, *labels: Any) -> tuple[Any, ...] | None:
        return super().key("paced", self.is_smooth, *labels)

    def init(self, x: Array, streams: Array = 0) -> State:
        last = LastStep(x, np.zeros(x.shape), np.full(x.shape[:-1], FIRST_PACE))
        return super().init(x, streams)._replace(moments=last)

    def advance(self, state: State, setting: Setting) -> tuple[State, Array]:
        x, last, coordinates = state.x, state.moments, self.coordinates
        stepped, v = super().advance(state, setting._replace(rate=last.pace * setting.rate))
        velocity = setting.rate * v
        unblocked = coordinates.unblocked(velocity, x, setting.params) if coordinates.is_limited else velocity
        change, has_moved = _change(last.velocity, unblocked), jnp.any(last.velocity != 0)
        slowest = SLOWEST if self.is_smooth else SLOWEST_ON_KINKS
        longest = LONGEST_LOGIT_STEP / jnp.max(jnp.abs(velocity) * coordinates.in_logits)
        pace = last.pace * jnp.clip(2 / (1 + change), LEAST_FACTOR, MOST_FACTOR)
        pace = jnp.clip(jnp.minimum(pace, longest), slowest, FASTEST)
        # After a sudden change, as on meeting a bound, the last step is no guide to the next.
        trend = jnp.where(has_moved & (change < SUDDEN), pace / (2 * last.pace) * (unblocked - last.velocity), 0)
        ahead = coordinates.project(x - pace * (velocity + trend), setting.params)
        onward = stepped._replace(x=ahead, moments=LastStep(x, unblocked, pace))
        shorter = last._replace(pace=LEAST_FACTOR * last.pace)
        again = coordinates.project(last.origin - shorter.pace * last.velocity, setting.params)
        is_too_far = has_moved & ~(change < TOO_FAR) & (last.pace > slowest)
        return jax.tree.map(partial(jnp.where, is_too_far), state._replace(x=again, moments=shorter), onward), v


def can_be_paced(learner: Learner, setting: Setting) -> bool:
    return learner.is_plain(setting) and not (learner.rows or learner.scheduled or learner.is_random)


def _change(before: Array, now: Array) -> Array:
    """How much a velocity has turned and stretched, where 1 is as much as is aimed at."""
    squared = before @ before
    divisor = jnp.where(squared > 0, squared, 1)
    along = now @ before / divisor
    across = jnp.sum((now - along * before) ** 2) / divisor
    return jnp.where(squared > 0, jnp.sqrt(across / TURN**2 + (along - 1) ** 2 / STRETCH**2), 1)

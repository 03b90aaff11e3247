"""Steps that set their own pace, for when no rate is given and no one rate will do.

A weak focus needs short steps, a solution at infinite logits ever longer ones, and a start beside a pole tiny ones at
first. So the steps follow the rule's flow ẋ = −Γv, by the two-step Adams–Bashforth method, and lengthen or shorten to
keep the change in v from one step to the next small.
"""

from dataclasses import dataclass, fields
from typing import Any

import jax.numpy as jnp
import numpy as np

from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.model.evaluate import Array

TURN, STRETCH = 0.08, 0.2  # the changes aimed at, across v and along it, beside its length
FIRST_PACE, SLOWEST, FASTEST = 0.03, 1e-5, 1e30  # as multiples of the rate
SLOWEST_ON_KINKS = 0.01  # v jumps there however short the steps are
LONGEST_LOGIT_STEP = 1.0


@dataclass(frozen=True, eq=False)
class Paced(Learner):
    """For a rule whose step is x − Γv(x). It remembers the last velocity, and the pace."""

    is_smooth: bool = False  # the field is known to have no jumps

    @classmethod
    def of(cls, learner: Learner, is_smooth: bool = False) -> "Paced":
        return cls(**{field.name: getattr(learner, field.name) for field in fields(Learner)}, is_smooth=is_smooth)

    def key(self, *labels: Any) -> tuple[Any, ...] | None:
        return super().key("paced", self.is_smooth, *labels)

    def init(self, x: Array, streams: Array = 0) -> State:
        return State(x, memory=(np.zeros(x.shape), np.full(x.shape[:-1], FIRST_PACE)))

    def advance(self, state: State, setting: Setting) -> tuple[State, Array]:
        x, (before, pace), coordinates = state.x, state.memory, self.coordinates
        v = self.field(x, setting)
        velocity = setting.rate * v
        unblocked = coordinates.unblocked(velocity, x, setting.params) if coordinates.is_limited else velocity
        error = _change(before, unblocked)
        longest = LONGEST_LOGIT_STEP / jnp.max(jnp.abs(velocity) * coordinates.in_logits)
        slowest = SLOWEST if self.is_smooth else SLOWEST_ON_KINKS
        following = jnp.clip(jnp.minimum(pace * jnp.clip(2 / (1 + error), 0.3, 1.3), longest), slowest, FASTEST)
        # After a sudden change, as on meeting a bound, the last step is no guide to the next.
        trend = jnp.where(error < 4, following / (2 * pace) * (unblocked - before), 0) * jnp.any(before != 0)
        x = coordinates.project(x - following * (velocity + trend), setting.params)
        return State(x, memory=(unblocked, following)), v


def can_be_paced(learner: Learner, setting: Setting) -> bool:
    return learner.is_plain(setting) and not (learner.rows or learner.scheduled or learner.is_random)


def _change(before: Array, now: Array) -> Array:
    """How much a velocity has turned and stretched, where 1 is as much as is aimed at."""
    squared = before @ before
    divisor = jnp.where(squared > 0, squared, 1)
    along = now @ before / divisor
    across = jnp.sum((now - along * before) ** 2) / divisor
    return jnp.where(squared > 0, jnp.sqrt(across / TURN**2 + (along - 1) ** 2 / STRETCH**2), 1)

"""A rule made into a pure init/step pair over flat vectors: rates, noise, the optimiser, projection and multipliers.

A `Learner` is what shapes a program, and a `Setting` holds the numbers that the program takes as arguments.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from gamedsl.compiler import threefry
from gamedsl.compiler.lower import Params
from gamedsl.compiler.sampling import fresh
from gamedsl.dynamics.calculus import Landscape, Point, Unblocked
from gamedsl.dynamics.conjectures import uses_rate
from gamedsl.dynamics.coordinates import Coordinates
from gamedsl.dynamics.rules import Rule
from gamedsl.dynamics.systems import generic_vector
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model

ADAM_DECAYS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
# How far the multipliers move to the prices in a step. Adam answers a price late, and quick ones would make it swing.
PRICE_SHARE, ADAM_PRICE_SHARE = 0.5, 0.02
DENSE_NORMALS = 4096  # entries of the constraints' Jacobian, above which its size is estimated from a few products


class Setting(NamedTuple):
    params: Params
    rate: Array  # for each entry of x; NaN where the file's schedule gives it
    arguments: Mapping[str, Array]  # of the rule; an `alpha` that is NaN is the rate
    noise: Array = 0.0
    decay: Array = 0.0  # with noise or draws, the rate at step k is rate/(1 + decay·(k − 1))
    seed: Array = 0


class State(NamedTuple):
    """A part that the learner has no use for is None."""

    x: Array
    multipliers: Array = None
    memory: Any = None  # the rule's
    moments: Any = None  # Adam's
    clock: Array = None  # steps taken
    stream: Array = None  # which sequence of random numbers is this start's


@dataclass(frozen=True, eq=False)
class Learner:
    model: Model
    name: str
    rule: Rule
    adam: bool = False
    scheduled: bool = False  # some rates are the file's functions of `step`
    noisy: bool = False
    draws: bool = False  # random variables are drawn afresh; otherwise the params must hold an expectation's draws

    def key(self, *labels: Any) -> tuple[Any, ...] | None:
        """Names a program made from this learner."""
        return self.model.digest, self.name, self.adam, self.scheduled, self.noisy, self.draws, *labels

    @cached_property
    def landscape(self) -> Landscape:
        return Landscape(self.model)

    @property
    def coordinates(self) -> Coordinates:
        return self.landscape.coordinates

    @property
    def is_random(self) -> bool:
        return self.noisy or self.draws

    @property
    def rows(self) -> int:
        """How many multipliers it learns."""
        return 0 if self.rule.jumps else self.landscape.functions.rows

    def is_plain(self, setting: Setting) -> bool:
        """Whether the step is x − Γ·field(x), with a field that does not depend on the rates."""
        rule = self.rule
        return not (self._looks_ahead_by_rate(setting) or rule.uses_rate or rule.memory or rule.jumps or self.adam)

    def rests_by_rate(self, setting: Setting) -> bool:
        """Whether the points at which it rests may depend on the rates, as LOLA's do."""
        return self._looks_ahead_by_rate(setting) and not self.rule.mixes

    def _looks_ahead_by_rate(self, setting: Setting) -> bool:
        return bool(np.isnan(setting.arguments.get("alpha", 0))) or (self.name == "file" and uses_rate(self.model))

    def init(self, x: Array, streams: Array = 0) -> State:
        """The state at x, whose leading axes may be a batch. It computes nothing, and so needs no program."""

        def batched(value: Array) -> Array:
            return np.broadcast_to(value, x.shape[:-1] + np.shape(value))

        return State(
            x,
            batched(np.zeros(self.rows)) if self.rows else None,
            jax.tree.map(batched, self.rule.memory(self.model)) if self.rule.memory else None,
            (np.zeros(x.shape),) * 2 if self.adam else None,
            batched(0.0) if self.adam or self.scheduled or self.is_random else None,
            streams + batched(np.uint32(0)) if self.is_random else None,
        )

    def field(self, x: Array, setting: Setting, multipliers: Array | None = None, memory: Any = None) -> Array:
        """v(x). A rule with a memory has that of its first step, unless one is given."""
        point = self.landscape.at(x, setting.params, multipliers)
        memory = self.init(x).memory if memory is None else memory
        return self._direction(point, self._rates(setting, jnp.ones(())), memory, setting)[0]

    def step(self, state: State, setting: Setting) -> State:
        return self.advance(state, setting)[0]

    def advance(self, state: State, setting: Setting) -> tuple[State, Array]:
        """The next state, and the v that led to it."""
        clock = None if state.clock is None else state.clock + 1
        params, noise = self._drawn(setting, clock, state.stream)
        rates = self._rates(setting, clock)
        point, multipliers = self.landscape.at(state.x, params), None
        if self.rows:
            prices = _prices(point, state.multipliers, rates)
            share = ADAM_PRICE_SHARE if self.adam else PRICE_SHARE
            point, multipliers = (
                self.landscape.at(state.x, params, prices),
                state.multipliers * (1 - share) + prices * share,
            )
        v, memory = self._direction(point, rates, state.memory, setting)
        v = v + noise if self.noisy else v
        # Adam scales entry by entry, which would drown the differences that move a point of a simplex.
        move, moments = _adam(self.coordinates.tilt(v, state.x), state.moments, clock) if self.adam else (v, None)
        x = self.coordinates.project(state.x - (move if self.rule.jumps else rates * move), params)
        return State(x, multipliers, memory, moments, clock, state.stream), v

    def step_map(self, state: State, setting: Setting) -> tuple[Array, Callable[[Array], Array]]:
        """The whole step as a map of one flat vector that starts with x, and that vector at a fixed point.

        The memory there is the one that a step from `state` leaves.
        """
        rest = self.step(state, setting)._replace(x=state.x, multipliers=state.multipliers)
        flat, unravel = ravel_pytree(rest[:4])
        return flat, lambda flat: ravel_pytree(self.step(State._make((*unravel(flat), *rest[4:])), setting)[:4])[0]

    def _direction(self, point: Point, rates: Array, memory: Any, setting: Setting) -> tuple[Array, Any]:
        arguments = dict(setting.arguments)
        if "alpha" in arguments:
            arguments["alpha"] = jnp.where(jnp.isnan(arguments["alpha"]), rates, arguments["alpha"])
        if self.rule.memory:
            return self.rule.direction(point, rates, memory, **arguments)
        if self.rule.mixes and self.coordinates.is_limited:
            free = Unblocked(self.landscape, point.x, point.params, point.multipliers)
            return self.rule.direction(free, rates, **arguments) + (free.whole_g - free.g), None
        return self.rule.direction(point, rates, **arguments), None

    def _rates(self, setting: Setting, clock: Array) -> Array:
        rates = setting.rate / (1 + setting.decay * (clock - 1)) if self.is_random else setting.rate
        if not self.scheduled:
            return rates
        stated = self.landscape.functions.rates(clock, setting.params)[self.model.owners]
        return jnp.where(jnp.isnan(setting.rate), stated, rates)

    def _drawn(self, setting: Setting, clock: Array, stream: Array) -> tuple[Params, Array]:
        """Draws depend on the seed, the start and the step alone, and so are the same for every rule and batch."""
        if not self.is_random:
            return setting.params, None
        key, step = jnp.stack([jnp.asarray(setting.seed, np.uint32), stream]), clock.astype(int).astype(np.uint32)
        params = fresh(self.model, key, step, setting.params) if self.draws else setting.params
        if not self.noisy:
            return params, None
        return params, setting.noise * threefry.standard(key, step, 0, (self.model.size,), normal=True)


def _adam(v: Array, moments: tuple[Array, Array], clock: Array) -> tuple[Array, Any]:
    """The running mean of v over its running root mean square, both unbiased (Kingma and Ba 2015)."""
    first, second = ADAM_DECAYS
    mean, square = first * moments[0] + (1 - first) * v, second * moments[1] + (1 - second) * v * v
    size = jnp.where(square > 0, jnp.sqrt(jnp.where(square > 0, square, 1) / (1 - second**clock)), 0)
    return mean / (1 - first**clock) / (size + ADAM_EPSILON), (mean, square)


def _prices(point: Point, multipliers: Array, rates: Array) -> Array:
    """The multipliers after a step of projected ascent. Players face these, and the multipliers follow them.

    That is the primal-dual step of Chambolle and Pock (2011). Each row's step length is the inverse of how far the
    players' steps move it, so a constraint's units do not matter.
    """
    gaps, push = jax.linearize(point.constraints, point.x)
    size, rows = len(point.x), len(gaps)
    if size * rows <= DENSE_NORMALS:
        normals = (jax.jacrev if rows < size else jax.jacfwd)(point.constraints)(point.x)
        squares = (normals * normals) @ rates
        lengths = jnp.sqrt(jnp.where(squares > 0, squares, 1))
        reach = lengths * (jnp.abs((normals * rates) @ normals.T) @ (1 / lengths))
    else:
        reach = _estimated_reach(lambda u: push(jnp.sqrt(rates) * u), point.x)
    ascended = multipliers + gaps / jax.lax.stop_gradient(jnp.where(reach > 0, 2 * reach, jnp.inf))
    return jnp.where(point.landscape.functions.equalities, ascended, jnp.maximum(ascended, 0))


def _estimated_reach(push: Callable[[Array], Array], like: Array) -> Array:
    """Each row's squared length, times the largest eigenvalue of the Gram matrix of the rows made unit vectors."""
    probed = jax.vmap(push)(np.stack([generic_vector(len(like), seed) for seed in range(8)]))
    squares = (probed * probed).mean(0)
    lengths, pull = jnp.sqrt(jnp.where(squares > 0, squares, 1)), jax.linear_transpose(push, like)
    u, largest = probed[0] / lengths, 1.0
    for _ in range(4):
        u = push(pull(u / lengths)[0]) / lengths
        largest = jnp.linalg.norm(u)
        u = u / jnp.where(largest > 0, largest, 1)
    return squares * largest

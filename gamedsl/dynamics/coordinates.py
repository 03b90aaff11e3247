"""The coordinates x in which players learn: the actions themselves, or their logits where the file says so.

x has the size and the order of z. `actions` and `of` work in NumPy, with leading batch axes, and in JAX.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.lower import JAX, Params
from gamedsl.model.evaluate import NUMPY, Array, Backend
from gamedsl.model.game import Action, Model

SORTED_ABOVE = 8  # smaller simplices compare all pairs of entries, which needs no sort
LARGEST_LOGIT = 30.0


@dataclass(frozen=True, eq=False)
class Coordinates:
    model: Model
    logits: bool = True  # False ignores `via logits`

    @cached_property
    def in_logits(self) -> np.ndarray:
        return self._entries(self._has_logits)

    @cached_property
    def in_simplex(self) -> np.ndarray:
        return self._entries(lambda action: action.simplex)

    @property
    def is_limited(self) -> bool:
        return bool(self._limited.any())

    def actions(self, x: Array, params: Params, backend: Backend = JAX) -> Array:
        def action(of: Action, logits: Array, lower: Array, upper: Array) -> Array:
            if of.simplex:
                return backend["softmax"](logits)
            return lower + (upper - lower) * backend["sigmoid"](logits)

        return self._converted(action, x, params, backend)

    def of(self, z: Array, params: Params, backend: Backend = JAX) -> Array:
        """The coordinates of some actions. One on its bound gets the largest logit that rounding can tell apart."""
        xp = backend.xp

        def logarithm(share: Array) -> Array:
            return xp.log(xp.where(share > 0, share, xp.finfo(share.dtype).eps / 4))

        def logits(of: Action, action: Array, lower: Array, upper: Array) -> Array:
            if of.simplex:
                logs = logarithm(action)
                return logs - logs.mean(axis=-1, keepdims=True)
            width = xp.where(upper > lower, upper - lower, 1)
            return logarithm((action - lower) / width) - logarithm((upper - action) / width)

        return self._converted(logits, z, params, backend)

    def bounds(self, params: Params, backend: Backend = JAX) -> tuple[Array, Array]:
        """Of x. Logits have none."""
        lower, upper = self.model.bounds(params, backend)
        if not self.in_logits.any():
            return lower, upper
        return backend.xp.where(self.in_logits, -np.inf, lower), backend.xp.where(self.in_logits, np.inf, upper)

    def project(self, x: Array, params: Params) -> Array:
        """The nearest point of the boxes and simplices."""
        if not self.is_limited:
            return x
        lower, upper = (self.model.unflatten(bound) for bound in self.model.bounds(params, JAX))

        def projected(action: Action, values: Array) -> Array:
            if action.simplex and not self._has_logits(action):
                return onto_simplex(values)
            below, above = (side[action.part].any() for side in self._limited)
            values = jnp.maximum(values, lower[action.name]) if below else values
            return jnp.minimum(values, upper[action.name]) if above else values

        return self._by_action(projected, x, JAX)

    def held(self, x: Array, params: Params) -> Array:
        """Which entries are at a bound, or past it."""
        if not self.is_limited:
            return np.zeros(self.model.size, bool)
        lower, upper = self.bounds(params)
        return (x <= lower) | (x >= upper)

    def tangent(self, u: Array, free: Array, backend: Backend = JAX) -> Array:
        """The part of u that moves only free entries and keeps each simplex's sum (in logits too: it means nothing)."""
        return backend.xp.where(free, self._centred(u, free, backend), 0.0)

    def unblocked(self, g: Array, x: Array, params: Params) -> Array:
        """The part of a gradient that a step from x can follow. It is 0 just where the first-order conditions hold."""
        lower, upper = self.bounds(params)
        tilt = self.tilt(g, x)
        return self.tangent(g, ~(((x <= lower) & (tilt > 0)) | ((x >= upper) & (tilt < 0))))

    def tilt(self, g: Array, x: Array) -> Array:
        """A gradient, less what is common to the entries in play of each simplex, which moves nothing."""
        return self._centred(g, (x > 0) | self.in_logits, JAX)

    def shares(self, x: np.ndarray) -> np.ndarray:
        """Where each entry in logits lies between its bounds, from 0 to 1."""
        return self._by_action(lambda one, logits: NUMPY["softmax" if one.simplex else "sigmoid"](logits), x, NUMPY)

    def unsaturated(self, x: np.ndarray) -> np.ndarray:
        """x, with logits drawn in to where rounding still tells their actions from the bounds."""

        def drawn_in(action: Action, logits: np.ndarray) -> np.ndarray:
            if not self._has_logits(action):
                return logits
            if not action.simplex:
                return np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)
            return np.maximum(logits, logits.max(axis=-1, keepdims=True) - LARGEST_LOGIT)

        return self._by_action(drawn_in, x, NUMPY)

    def sensitivity(self, z: Array, params: Params) -> Array:
        """dz/dx entry by entry, for moves of the actions that stay in their sets."""
        if not self.in_logits.any():
            return np.ones(self.model.size)
        lower, upper = (
            jnp.where(self.in_logits, bound, end) for end, bound in enumerate(self.model.bounds(params, JAX))
        )
        return jnp.where(self.in_logits, jnp.where(self.in_simplex, z, (z - lower) * (upper - z) / (upper - lower)), 1)

    @cached_property
    def _limited(self) -> np.ndarray:
        """Whether each entry has a lower bound, and whether it has an upper one."""
        return np.isfinite(self.bounds(self.model.params, NUMPY))

    def _centred(self, u: Array, among: Array, backend: Backend) -> Array:
        """u, less the mean of some of each simplex's entries."""
        if not self.model.simplices:
            return u
        xp, counted = backend.xp, self.model.unflatten(among)

        def centred(action: Action, values: Array) -> Array:
            if not action.simplex:
                return values
            total, count = (
                xp.where(counted[action.name], part, 0).sum(axis=-1, keepdims=True) for part in (values, 1.0)
            )
            return values - total / xp.maximum(count, 1)

        return self._by_action(centred, u, backend)

    def _has_logits(self, action: Action) -> bool:
        return self.logits and action.logits

    def _entries(self, test: Callable[[Action], bool]) -> np.ndarray:
        return np.concatenate([np.full(action.size, test(action)) for action in self.model.actions])

    def _converted(self, convert: Callable[..., Array], x: Array, params: Params, backend: Backend) -> Array:
        if not self.in_logits.any():
            return x
        lower, upper = (self.model.unflatten(bound) for bound in self.model.bounds(params, backend))

        def converted(action: Action, values: Array) -> Array:
            return convert(action, values, lower[action.name], upper[action.name]) if action.logits else values

        with np.errstate(all="ignore"):
            return self._by_action(converted, x, backend)

    def _by_action(self, change: Callable[[Action, Array], Array], x: Array, backend: Backend) -> Array:
        values = self.model.unflatten(x)
        parts = [change(one, values[one.name]).reshape(*x.shape[:-1], one.size) for one in self.model.actions]
        return backend.xp.concatenate(parts, axis=-1)


def onto_simplex(values: Array, backend: Backend = JAX) -> Array:
    """max(values − τ, 0), where τ is the largest of (the sum of the k greatest entries − 1)/k (Held et al. 1974)."""
    xp, size = backend.xp, values.shape[-1]
    values = values - values.max(axis=-1, keepdims=True)  # or a long step would round the 1 away
    if size > SORTED_ABOVE or backend is NUMPY:
        sums, counts = xp.cumsum(-xp.sort(-values, axis=-1), axis=-1), xp.arange(1.0, size + 1)
    else:
        greater = values[..., None, :] >= values[..., :, None]
        sums, counts = jnp.where(greater, values[..., None, :], 0).sum(-1), jnp.where(greater, 1.0, 0).sum(-1)
    return xp.maximum(values - ((sums - 1) / counts).max(axis=-1, keepdims=True), 0)

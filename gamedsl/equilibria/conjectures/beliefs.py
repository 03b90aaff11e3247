"""The first-order conditions of a game with conjectures: v = 0 and, for consistent ones, L = (the reaction under L)."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gamedsl import limits
from gamedsl.compiler.lower import JAX, Params
from gamedsl.dynamics.calculus import Landscape
from gamedsl.dynamics.conjectures import Conjectures, believers, consistent_entries, uses_rate
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.nonsmooth.kinks import Blended, nash_system
from gamedsl.errors import GameError
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.game import Model

LOGIT_MARGIN = 1e-9


class Conjecturing(System):
    """Its unknowns are those of the game without conjectures, `base`, and then the consistent slopes."""

    name = "conjectures"

    def __init__(self, model: Model, params: Params | None = None) -> None:
        super().__init__(model, params)
        _require_step_sizes(model)
        self.base = nash_system(model).under(self.params)
        self.landscape = Landscape(self.base.blends.model if isinstance(self.base, Blended) else model)
        self.solved = _solved_slopes(model)  # the rows and columns of the matrix of slopes
        self.slopes = slice(self.base.size, self.base.size + len(self.solved[0]))
        self.extra_count = self.slopes.stop - self.prices.stop

    @cached_property
    def conjecturing(self) -> np.ndarray:
        """For each player, whether it expects some opponent to move."""
        holds = np.zeros(self.model.player_count, bool)
        for group in believers(self.model, self.model.conjectures):
            about = np.any([belief.opponents for belief in group.beliefs], axis=0)
            holds[group.players] = about.sum() > about[group.players]
        return holds

    @property
    def all_consistent(self) -> bool:
        """Whether every player's conjecture about every other is."""
        return 0 < len(self.solved[0]) == self.model.size**2 - (self.by_player.sizes**2).sum()

    @cached_property
    def work(self) -> int:
        """Each believer's slopes take a dense solve with all the others' conditions."""
        return self.base.work * (self.model.size * self.conjecturing.sum() if self.extras_identify else 2)

    @property
    def extras_identify(self) -> bool:
        return len(self.solved[0]) > 0

    @property
    def extras_block(self) -> bool:
        return not self.extras_identify

    def extra_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        (lower, upper), free = self.base.extra_bounds(), np.full(len(self.solved[0]), np.inf)
        return np.append(lower, -free), np.append(upper, free)

    def extra_lengths(self, w: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """A slope is measured in the opponent's units for each of the believer's."""
        sizes = np.abs(w[:, self.slopes])
        if not self.extras_identify:
            return super().extra_lengths(w, lengths)
        units = 1 / np.maximum(lengths[:, self.solved[1]] / lengths[:, self.solved[0]], self._opposite(sizes))
        slopes = sizes + 0.01 * units
        return np.hstack([np.ones((len(w), self.base.extra_count)), slopes])

    def extra_starts(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Slopes start at the reactions under static conjectures, or at random on the scale that those suggest."""
        w = np.hstack([self.base.lifted(z, rng), np.zeros((len(z), len(self.solved[0])))])
        if self.extras_identify:
            first = np.nan_to_num(-linearise(self, w).values[:, self.slopes], posinf=0.0, neginf=0.0)
            back = self._opposite(np.abs(first))
            units = np.sqrt(np.divide(np.abs(first), back, out=np.ones_like(first), where=first * back != 0))
            drawn = units * rng.standard_normal(first.shape) * 10 ** rng.uniform(-1, 1, (len(z), 1))
            w[:, self.slopes] = np.where(np.arange(len(z))[:, None] % 5 == 0, first, drawn)
        return w[:, self.extras]

    def _opposite(self, slopes: np.ndarray) -> np.ndarray:
        """For each slope dx_e/dx_d, the slope dx_d/dx_e, or 0 where that is not solved for."""
        return self.matrices(slopes)[:, self.solved[1], self.solved[0]]

    def matrices(self, slopes: np.ndarray) -> np.ndarray:
        whole = np.zeros((*slopes.shape[:-1], self.model.size, self.model.size))
        whole[..., self.solved[0], self.solved[1]] = slopes
        return whole

    def field(self, z: Array, prices: Array, extras: Array, params: Params) -> tuple[Array, Array]:
        held, sensitivity = self._conjectures(z, prices, extras, params)
        weights, slopes = jnp.split(extras, [self.base.extra_count])
        conditions = [self.base.field(z, prices, weights, params)[1]] if len(weights) else [weights]
        if self.extras_identify:
            conditions.append(slopes - held.consistent_slopes()[self.solved])
        return held.field / sensitivity, jnp.concatenate(conditions)

    def along(self, w: Array, player: Array, move: Array, params: Params) -> Array:
        """Z_i: a player's move, with the moves that it expects in answer."""
        held, sensitivity = self._conjectures(w[self.actions], w[self.prices], w[self.extras], params)
        moves = jax.jvp(held.point.actions, (held.point.x,), (held.along(player, move / sensitivity),))[1]
        return jnp.where(self.model.owners == player, move, moves)

    def _conjectures(self, z: Array, prices: Array, extras: Array, params: Params) -> tuple[Conjectures, Array]:
        """They are stated in learning coordinates, so dz/dx comes with them. A logit must be finite."""
        coordinates, (weights, solved) = self.landscape.coordinates, jnp.split(extras, [self.base.extra_count])
        if coordinates.in_logits.any():
            lower, upper = self.model.bounds(params, JAX)
            margin = jnp.where(coordinates.in_logits, LOGIT_MARGIN * (upper - lower), 0.0)
            z = z + lax.stop_gradient(jnp.clip(z, lower + margin, upper - margin) - z)
        if isinstance(self.base, Blended):
            params = self.base.weighted(weights, params)
        slopes = jnp.zeros((len(z), len(z))).at[self.solved].set(solved) if self.extras_identify else None
        point = self.landscape.at(coordinates.of(z, params), params, prices)
        return Conjectures(point, slopes), coordinates.sensitivity(z, params)


def _solved_slopes(model: Model) -> tuple[np.ndarray, ...]:
    if all(conjecture.kind != "consistent" for conjecture in model.conjectures):
        return np.zeros(0, int), np.zeros(0, int)
    solved = np.nonzero(consistent_entries(model)) if model.size <= limits.CONSISTENT_UNKNOWNS else None
    if solved is None or len(solved[0]) > limits.CONSISTENT_SLOPES:
        raise GameError(
            f"consistent conjectures are solved for up to {limits.CONSISTENT_SLOPES:,} slopes among"
            f" {limits.CONSISTENT_UNKNOWNS} unknowns, and this game has more",
            remedy="Give most players a `slope(…)` instead.",
        )
    return solved


def _require_step_sizes(model: Model) -> None:
    if uses_rate(model):
        evaluator = Evaluator(NUMPY, {"param": model.params, "input": {"step": np.ones(())}})
        rates = [evaluator.evaluate(rate, role.indices) for rate, role in zip(model.rates, model.roles, strict=True)]
        if any(np.isnan(rate).any() for rate in rates):
            message = "a conjecture takes its step size from the learning rates, but not every player has a rate"
            raise GameError(message, remedy="Give it one, as in `gradient(alpha = 0.1)`, or add `rate all = 0.1`.")

"""The first-order conditions of a game with leaders.

The followers' unknowns y solve their complementarity problem R(x, y). Along their reaction, each one either stays on
its bound or keeps its condition at 0:

    θ dy + (1 − θ) dR = 0,   with θ = 1 on a bound and 0 off it.

Where an unknown is just reaching its bound, θ lies in between. That blends the slopes on the two sides of a kink, or
gives the normal of the edge where the followers' set closes (C-stationarity; Scheel and Scholtes 2000). Each leader has
an adjoint p for these equations, so its total derivative needs no matrix:

    v = ∇ₓf − Rₓᵀ(1 − θ)p,   where   θp + R_yᵀ(1 − θ)p = ∇_y f.

Each condition is first divided by its typical stiffness, so that R is a move like y, whatever the scale of the costs.
"""

from functools import cached_property
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl import limits
from gamedsl.compiler.lower import JAX, Params
from gamedsl.dynamics.coupling import Given
from gamedsl.equilibria.conditions import Box, System, first_draws
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.starts import reach, starts
from gamedsl.equilibria.nonsmooth.kinks import Blended, nash_system
from gamedsl.errors import GameError
from gamedsl.model.game import SHARED, Model

CLEAR = 1e-6  # of a bound, relative to the unknown's size
STIFFNESS = "~stiffness"
STIFFNESS_PROBES = 7
MOST_DRAWS = 256  # each of a leader's trials solves the followers' whole game
PIECES_VISITED, PIECE_ITERATIONS, ANSWER_ITERATIONS = 12, 10, 30


class Anticipating(System):
    """Its unknowns are those of the simultaneous game, `base`, then the weights θ, then each leader's adjoint."""

    name = "leaders"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if self.expectation.method == "quasi-random samples":
            self.params = first_draws(self.params, MOST_DRAWS)
        self.base = nash_system(model).under(self.params)
        self.base.allowance = np.inf  # followers who stopped answering would make every deviation look impossible
        self.leaders = np.unique(model.owners[model.leads])
        self.following = np.flatnonzero(self._follows())
        self.second = self._follows() | (np.arange(self.base.size) >= self.prices.stop)  # with the leaders' kinks
        # One weight for each finite bound: its side (0 below, 1 above), and its place among the following unknowns.
        self.sides, self.bounded = np.nonzero(np.isfinite(np.array(self.base.box))[:, self.following])
        count = len(self.leaders) * len(self.following)
        if count > limits.LEADER_ADJOINTS:
            message = f"{len(self.leaders):,} leaders of {len(self.following):,} following unknowns are too many"
            raise GameError(message, remedy=f"Keep their product within {limits.LEADER_ADJOINTS:,}.")
        self.weights = slice(self.base.size, self.base.size + len(self.bounded))
        self.adjoints = slice(self.weights.stop, self.weights.stop + count)
        self.extra_count = self.adjoints.stop - self.prices.stop
        self.params = {**self.params, STIFFNESS: self._stiffness()}

    def under(self, params: Params) -> Self:
        return super().under({**params, STIFFNESS: self.params[STIFFNESS]})

    @np.errstate(all="ignore")
    def _stiffness(self) -> np.ndarray:
        """For each following unknown, the force that goes with a unit move. Its order of magnitude is enough."""
        probes = self.base.lifted(starts(self.base, STIFFNESS_PROBES, np.random.default_rng(0)))
        units = linearise(self.base, probes).units
        ratios = np.ma.masked_invalid(np.where(units.flat, np.nan, units.forces / units.lengths))
        return np.ma.median(ratios[:, self.following], axis=0).filled(1.0)

    def _follows(self) -> np.ndarray:
        """Which unknowns of the simultaneous game belong to the second stage."""
        model, base = self.model, self.base
        sums = [~model.leads[sets].all(axis=1) for sets in model.simplices]
        weights = []
        if isinstance(base, Blended):
            roles = zip(model.roles, base.blends.model.objectives, strict=True)
            costs = [cost for role, cost in roles if self.followers[role.part].any()]
            names = {name for cost in costs for kind in ("param", "draw") for name in cost.names(kind)}
            weights = [np.repeat([kink.weight.detail in names for kink in base.kinks], base.sizes)]
        holders, movers = self.functions.holders, self.row_followers
        rows = np.where(holders == SHARED, movers.any(axis=1), movers[np.arange(len(holders)), holders])
        return np.concatenate([~model.leads, *sums, rows, *weights]).astype(bool)

    @cached_property
    def followers(self) -> np.ndarray:
        """For each player, whether it has an action in the second stage."""
        return self.by_player.max(~self.model.leads).astype(bool)

    @cached_property
    def row_followers(self) -> np.ndarray:
        """For each constraint row and each player, whether the row mentions its second-stage actions."""
        model, rows = self.model, [np.zeros((0, self.model.player_count), bool)]
        for row in self.functions.inequalities:
            named = self.by_action.spread(
                np.array([action.name in row.gap.names("action") for action in model.actions])
            )
            rows.append(np.tile(self.by_player.max(named & ~model.leads).astype(bool), (row.rows, 1)))
        return np.vstack(rows)

    @cached_property
    def work(self) -> int:
        return self.base.work * (1 + len(self.leaders))

    def extra_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        counts = [part.stop - part.start for part in (self.weights, self.adjoints)]
        lower, upper = self.base.extra_bounds()
        return np.append(lower, np.repeat([0, -np.inf], counts)), np.append(upper, np.repeat([1, np.inf], counts))

    def extra_lengths(self, w: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Each leader's adjoint is in units of its own."""
        adjoints = np.abs(w[:, self.adjoints]).reshape(len(w), len(self.leaders), -1)
        typical = adjoints.mean(axis=2, keepdims=True)
        adjoints += np.where(typical > 1e-100, 1e-2 * typical, 1.0)
        return np.hstack([np.ones((len(w), self.adjoints.start - self.prices.stop)), adjoints.reshape(len(w), -1)])

    def resting(self, w: np.ndarray) -> np.ndarray:
        """θ weighs a move against a force, so a whole unit of it would dwarf a follower's small forces."""
        resting = np.zeros(w.shape, bool)
        resting[:, self.weights] = np.isin(w[:, self.weights], (0, 1))
        return resting

    def admits(self, w: np.ndarray) -> np.ndarray:
        """Nothing may be held that is clear of its bound. The rounding of a large force can hide that it is."""
        slacks, _ = self._slacks(w[:, : self.base.size])
        return ~np.any((w[:, self.weights] > 0) & (slacks > CLEAR), axis=1)

    def residual(self, w: Array, params: Params) -> Array:
        base, following, model = self.base, self.following, self.model
        unknowns, weights = w[: base.size], w[self.weights]
        values, pull_back = jax.vjp(lambda unknowns: base.residual(unknowns, params), unknowns)
        held, stiffness = jnp.zeros(len(following)).at[self.bounded].add(weights), params[STIFFNESS]

        def anticipate(leader: Array, adjoint: Array) -> tuple[Array, Array]:
            (pulled,) = pull_back(jnp.zeros(base.size).at[following].set((1 - held) * adjoint / stiffness))
            felt = jnp.pad(self._felt(leader, unknowns, params), (0, base.size - model.size))
            return pulled[self.actions], held * adjoint + (pulled - felt)[following]

        leaders = jnp.asarray(self.leaders)
        pulled, adjoints = jax.vmap(anticipate)(leaders, w[self.adjoints].reshape(len(leaders), -1))
        leading = np.flatnonzero(model.leads)
        total = values.at[leading].add(-pulled[np.searchsorted(self.leaders, model.owners[leading]), leading])
        ends = jnp.stack(base.bounds(params, JAX))[self.sides, following[self.bounded]]
        # At a solution one of slack and force is 0, so their difference tells which.
        pushed = unknowns[following] - values[following] / stiffness
        slacks = (1 - 2 * self.sides) * (pushed[self.bounded] - ends)
        return jnp.concatenate([total, slacks, adjoints.ravel()])

    def _felt(self, leader: Array, unknowns: Array, params: Params) -> Array:
        """The gradient of one leader's Lagrangian in everyone's actions."""
        model, z, prices = self.model, unknowns[self.actions], unknowns[self.prices]
        if isinstance(self.base, Blended):
            model, params = self.base.blends.model, self.base.weighted(unknowns[self.base.extras], params)
        given, chosen = Given(model), np.arange(model.player_count) == leader
        params = given.params_at(z, params)
        return jax.vjp(lambda z: given.lagrangians(z, z, prices, params), z)[1](1.0 * chosen)[0]

    def second_stage(self, w: np.ndarray) -> Box:
        """For rows of the base's unknowns, the box that leaves the first stage as it is."""
        return np.where(self.second, self.base.box[0], w), np.where(self.second, self.base.box[1], w)

    def lifted(self, z: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Starts at which the followers have answered, where they can."""
        return self.anticipated(self._answered(self.base.lifted(z, rng)))

    def _answered(self, unknowns: np.ndarray) -> np.ndarray:
        roots = newton(self.base, unknowns, box=self.second_stage(unknowns), iterations=ANSWER_ITERATIONS)
        return np.where(roots.converged[:, None], roots.w, unknowns)

    def anticipated(self, unknowns: np.ndarray, kinks: np.ndarray | None = None) -> np.ndarray:
        """Rows of w, with the weights and adjoints that go with these rows of the base's unknowns.

        Each row can start on some number of the `kinks` that lie nearest to it.
        """
        slacks, forces = self._slacks(unknowns)
        weights = 1.0 * self._on_bounds(unknowns)
        if kinks is not None:
            weights[(slacks + forces).argsort(axis=1).argsort(axis=1) < kinks[:, None]] = 0.5
        w = np.hstack([unknowns, weights, np.zeros((len(unknowns), self.adjoints.stop - self.adjoints.start))])
        free = np.arange(self.size) >= self.adjoints.start
        return newton(self, w, box=(np.where(free, -np.inf, w), np.where(free, np.inf, w)), iterations=2).w

    def across_pieces(self, unknowns: np.ndarray) -> np.ndarray:
        """From one row of the base's unknowns, a row of w near a solution.

        Among hundreds of kinks Newton loses its way. So it solves for one smooth piece of the reaction at a time. That
        ignores how the kinks bend the reaction, and so the leaders go only part of the way, by a secant rule.
        """
        w, actions = self.anticipated(unknowns[None]), self.actions
        held = np.zeros(self.size, bool)
        held[self.weights] = True
        lengths, share, before = reach(self, w[:, actions])[0], 1.0, np.zeros(self.model.size)
        for _ in range(PIECES_VISITED):
            box = np.where(held, w, self.box[0]), np.where(held, w, self.box[1])
            target = newton(self, w, box=box, iterations=PIECE_ITERATIONS).w
            crossed = self._on_bounds(target[:, : self.base.size]) != w[:, self.weights]
            if crossed.sum() <= 1:
                np.copyto(target[:, self.weights], 0.5, where=crossed)  # the solution may lie on that one kink
                return target[0]
            move = self.model.leads * (target - w)[0, actions] / lengths
            if before.any():
                share = min(share / max(1 - move @ before / (before @ before), 0.5), 1.0)
            w, before = self.anticipated(self._answered((w + share * (target - w))[:, : self.base.size])), move
        return w[0]

    def _on_bounds(self, unknowns: np.ndarray) -> np.ndarray:
        bounded = self.following[self.bounded]
        return unknowns[:, bounded] == np.array(self.base.box)[self.sides, bounded]

    def _slacks(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each bound, how far its unknown is from it and how hard it is pushed, each in its own units."""
        linear, bounded = linearise(self.base, unknowns), self.following[self.bounded]
        lengths = linear.units.lengths.copy()
        lengths[:, self.actions] = reach(self, unknowns[:, self.actions])
        units, ends = linear.units_for(lengths), np.array(self.base.box)[self.sides, bounded]
        slacks, forces = np.abs(unknowns[:, bounded] - ends), np.abs(linear.values / units.forces)[:, bounded]
        return np.where(slacks == 0, 0.0, slacks / units.lengths[:, bounded]), forces

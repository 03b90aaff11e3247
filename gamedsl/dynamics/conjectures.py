"""The field of a game in which players hold conjectures (Chasnov, Fiez and Ratliff 2019).

Player i believes that opponent j moves with slope L_ij and is displaced by u_ij, and follows

    v_i = D_i f_i + Σ_{j≠i} (L_ijᵀ D_j f_i + D_ij f_i u_ij).

Each kind of conjecture is written once, as the move L_ij d that it expects; the transpose comes from JAX.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.dynamics.calculus import Point, by_label, indicator
from gamedsl.dynamics.reactions import ActiveSet, active_set, best_replies, faced, joint_reaction, linearised
from gamedsl.dynamics.systems import Operator, slots
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Conjecture, Model, Who
from gamedsl.model.sums import LARGE_FAMILY


@dataclass(frozen=True, eq=False)
class Belief:
    """A conjecture, and the opponents about whom no more specific one overrides it."""

    conjecture: Conjecture
    opponents: np.ndarray  # a mask over players

    @property
    def kind(self) -> str:
        return self.conjecture.kind

    def varies_with(self, who: Who) -> bool:
        return any(who.index in term.free for term in self.conjecture.arguments.values())


@dataclass(frozen=True, eq=False)
class Believers:
    """Players to whom the same statements apply."""

    players: np.ndarray
    beliefs: tuple[Belief, ...]

    def of_kind(self, *kinds: str) -> list[Belief]:
        return [belief for belief in self.beliefs if belief.kind in kinds]


def believers(model: Model, conjectures: Sequence[Conjecture]) -> Iterator[Believers]:
    for role in model.roles:
        stated = [conjecture for conjecture in conjectures if conjecture.believer.role.first == role.first]
        named = sorted({one.believer.member for one in stated if one.believer.member is not None})
        for member in [*named, None]:
            members = np.setdiff1d(np.arange(role.count), named).astype(int) if member is None else np.array([member])
            applying = [one for one in stated if one.believer.member in (None, member)]
            in_force = np.full(model.player_count, -1)
            for number, conjecture in enumerate(applying):
                in_force[conjecture.opponent.players] = number
            beliefs = [Belief(one, in_force == number) for number, one in enumerate(applying)]
            beliefs = [belief for belief in beliefs if belief.kind != "static" and belief.opponents.any()]
            if beliefs and len(members):
                yield Believers(role.first + members, tuple(beliefs))


def everyone_implicit(model: Model) -> list[Conjecture]:
    everyone = [Who(role) for role in model.roles]
    return [Conjecture(believer, opponent, "implicit", {}) for believer in everyone for opponent in everyone]


def uses_rate(model: Model) -> bool:
    """Whether some conjecture takes its step size from the rates."""
    return any(one.kind in ("gradient", "fast") and not one.arguments for one in model.conjectures)


def consistent_entries(model: Model) -> np.ndarray:
    """Which entries [opponent's, believer's] of the matrix of slopes are solved for."""
    pairs = np.zeros((model.player_count,) * 2, bool)
    for group in believers(model, model.conjectures):
        for belief in group.of_kind("consistent"):
            pairs[np.ix_(belief.opponents, group.players)] = True
    np.fill_diagonal(pairs, False)
    return pairs[np.ix_(model.owners, model.owners)]


@dataclass(frozen=True, eq=False)
class Conjectures:
    """What the players expect of one another at a point."""

    point: Point
    slopes: Array = None  # of the consistent conjectures: slopes[e, d] is dx_e/dx_d as the owner of d believes it
    active: ActiveSet | None = None  # read from the point if not given
    rates: Array = None  # for each entry, the step size of a conjecture that names none; the file's if not given
    statements: Sequence[Conjecture] | None = None  # in place of the file's
    eta: Array = 0.0  # for implicit conjectures that name none

    @cached_property
    def field(self) -> Array:
        """v."""
        owners, v = self.point.model.owners, self.point.g
        for group in self._groups:
            if self._is_uniform(group):
                v += jnp.where(np.isin(owners, group.players), self._family_terms(group), 0)
            else:
                v += by_label(owners, lambda player, group=group: self._terms(group, player), group.players)  # type: ignore[misc]
        return v

    def along(self, player: Array, u: Array) -> Array:
        """Z_i u: the player's own part of u, with the moves that it expects in answer. `player` may be traced."""
        own = jnp.where(self.point.model.owners == player, u, 0)
        moves = own
        for group in self._groups:
            applies = (group.players == player).any()
            if isinstance(applies, jax.Array) or applies:
                member = jnp.where(applies, player, group.players[0]) if len(group.players) > 1 else group.players[0]
                moves += jnp.where(applies, self._expected(group, member)(own), 0)
        return moves

    def consistent_slopes(self) -> Array:
        """The joint reaction of all the others to each believer, with the present slopes held fixed."""
        point, owners = self.point, self.point.model.owners
        solved = consistent_entries(point.model)
        conditions = linearised(point, lambda at: replace(self, point=at, active=self._active).field)

        def reactions(player: Array) -> Array:
            reaction = joint_reaction(point, conditions, self._active, owners != player, 0.0)
            return jax.vmap(reaction, out_axes=1)(
                indicator(self._entries_of(player)[:, None] == np.arange(len(owners)))
            )

        players = np.unique(owners[solved.any(axis=0)])
        columns = jax.vmap(reactions)(players)
        chosen = np.minimum(np.searchsorted(players, owners), len(players) - 1)
        return jnp.where(solved, columns[chosen, :, self._slots].T, 0)

    @cached_property
    def _groups(self) -> list[Believers]:
        model = self.point.model
        return list(believers(model, model.conjectures if self.statements is None else self.statements))

    @cached_property
    def _active(self) -> ActiveSet:
        return active_set(self.point) if self.active is None else self.active

    @cached_property
    def _slots(self) -> np.ndarray:
        return slots(self.point.model.owners)

    def _entries_of(self, player: Array) -> Array:
        """The positions of a player's entries, padded with −1."""
        table = np.full((self.point.model.player_count, self._slots.max() + 1), -1)
        table[self.point.model.owners, self._slots] = np.arange(len(self._slots))
        return (jnp.asarray(table) if isinstance(player, jax.Array) else table)[player]

    def _terms(self, group: Believers, player: Array) -> Array:
        """Σ_j (L_ijᵀ D_j f_i + D_ij f_i u_ij) for one player, on its own entries."""
        point, terms = self.point, jnp.zeros_like(self.point.x)
        if len(group.of_kind("fast")) < len(group.beliefs):
            effect = point.effects(indicator(np.arange(point.model.player_count) == player))
            terms += jax.vjp(self._expected(group, player), jnp.zeros_like(point.x))[1](effect)[0]
        if group.of_kind("fast"):
            terms += point.cross(jnp.where(point.model.owners == player, 0, self._displacement(group, player)))
        return terms

    def _expected(self, group: Believers, player: Array) -> Operator:
        """From a move d of the player to the moves L_ij d of its opponents."""
        point, mine = self.point, self.point.model.owners == player
        reacts = group.of_kind("gradient", "implicit")
        react = self._reaction(group, player, np.arange(point.model.player_count) != player)
        cross = point.cross if reacts else None

        def expected(u: Array) -> Array:
            own, moves = jnp.where(mine, u, 0), jnp.zeros_like(u)
            if cross:
                moves += react(cross(own), jax.jvp(lambda others: faced(point, point.x, others), (point.x,), (own,))[1])
            for belief in group.of_kind("slope"):
                moves += self._sloped(belief, self._argument(belief, player, point.x), own[self._entries_of(player)])
            for belief in group.of_kind("response"):
                moves += self._response(belief, player, own)
            for belief in group.of_kind("consistent"):
                moves += jnp.where(belief.opponents[point.model.owners], self.slopes @ own, 0)
            return jnp.where(mine, 0, moves)

        return expected

    def _reaction(self, group: Believers, player: Array, others: Array) -> Array:
        """From changes in the opponents' gradients and constraints to their gradient steps and best replies."""
        alpha = sum(self._step_size(belief, player) for belief in group.of_kind("gradient"))
        if not (implicit := group.of_kind("implicit")):
            return lambda gradients, _: -alpha * gradients
        reacting = np.any([belief.opponents for belief in implicit], axis=0) & others
        eta = sum(self._scalar(belief, player, self.eta) for belief in implicit)
        replies = best_replies(self.point, self._active, reacting, eta)
        return lambda gradients, gaps: replies(gradients, gaps) - alpha * gradients

    def _displacement(self, group: Believers, player: Array) -> Array:
        return sum(
            self._spread(belief, self._argument(belief, player, self.point.x))
            if "direction" in belief.conjecture.arguments
            else -self._step_size(belief, player) * self.point.g
            for belief in group.of_kind("fast")
        )

    def _sloped(self, belief: Belief, slope: Array, own: Array) -> Array:
        return self._spread(belief, slope[:, None] * own if slope.ndim == 1 else slope @ own[: slope.shape[-1]])

    def _response(self, belief: Belief, player: Array, own: Array) -> Array:
        """A response is written in actions, so its slope is carried over to logits."""
        point = self.point
        moves = jax.jvp(lambda x: self._spread(belief, self._argument(belief, player, x)), (point.x,), (own,))[1]
        return moves / point.landscape.coordinates.sensitivity(point.actions(point.x), point.params)

    def _step_size(self, belief: Belief, player: Array) -> Array:
        point, rates = self.point, self.rates
        if rates is None and not belief.conjecture.arguments:
            rates = point.landscape.functions.rates(jnp.ones(()), point.params)[point.model.owners]
        return self._scalar(belief, player, rates)

    def _scalar(self, belief: Belief, player: Array, default: Array) -> Array:
        """`alpha` or `eta` on each of the opponents' entries, and 0 elsewhere."""
        if belief.conjecture.arguments:
            return self._spread(belief, self._argument(belief, player, self.point.x)[:, None])
        return jnp.where(belief.opponents[self.point.model.owners], default, 0)

    def _argument(self, belief: Belief, player: Array, x: Array) -> Array:
        """The one argument, with a row for each opponent or one for all. With no player, for each believer."""
        believer, opponent = belief.conjecture.believer, belief.conjecture.opponent
        (term,) = belief.conjecture.arguments.values()
        over = [who.index for who in (believer, opponent) if who.index and who.index in term.free]
        values = self.point.landscape.functions.value(term, self.point.actions(x), self.point.params, over)
        if player is not None and believer.index in over:
            values = values[player - believer.role.first]
        return values if values.ndim > len(term.shape) else values[None]

    def _spread(self, belief: Belief, values: Array) -> Array:
        """From [opponent, its entry], where an axis of length 1 stands for all, to a joint vector."""
        owners = self.point.model.owners
        concerned = belief.opponents[owners]
        if values.size > 1:
            members = np.clip(owners - belief.conjecture.opponent.role.first, 0, len(values) - 1)
            values = values[members, np.minimum(self._slots, values.shape[1] - 1)]
        return jnp.where(concerned, values.reshape(-1), 0)

    def _is_uniform(self, group: Believers) -> bool:
        """Whether a large family's members expect alike, so that one pass over the game serves them all."""

        def is_shared(belief: Belief) -> bool:
            conjecture = belief.conjecture
            if belief.kind == "slope" and not conjecture.arguments["slope"].shape:
                return not (belief.varies_with(conjecture.believer) and belief.varies_with(conjecture.opponent))
            blocked = belief.kind == "implicit" and self.point.landscape.functions.rows
            return not (blocked or belief.kind in ("response", "consistent") or belief.varies_with(conjecture.believer))

        return (
            len(group.players) > LARGE_FAMILY and not self.point.landscape.given and all(map(is_shared, group.beliefs))
        )

    def _family_terms(self, group: Believers) -> Array:
        """`_terms` for all the members at once."""
        point, anyone = self.point, group.players[0]
        terms = sum(self._family_slope(belief, anyone) for belief in group.of_kind("slope"))
        if group.of_kind("gradient", "implicit"):
            react = self._reaction(group, anyone, np.ones(point.model.player_count, bool))
            terms += point.shaping(lambda effect: react(effect, jnp.zeros(0)))
        return terms + point.Jo(self._displacement(group, anyone)) if group.of_kind("fast") else terms

    def _family_slope(self, belief: Belief, anyone: int) -> Array:
        """One derivative of all costs serves the same entry of every member, since none depends on itself as other."""
        point, owners, believer = self.point, self.point.model.owners, belief.conjecture.believer
        slope = self._argument(belief, None, point.x)
        factor: Array = 1.0
        if belief.varies_with(believer):
            slope, factor = jnp.ones(1), slope[np.clip(owners - believer.role.first, 0, len(slope) - 1)]
        derivative = jax.linearize(lambda others: point.costs(point.x, others), point.x)[1]
        size = int(np.sum(owners == anyone))
        changes = jax.vmap(lambda own: derivative(self._sloped(belief, slope, own)))(np.eye(size))
        return factor * changes[np.minimum(self._slots, size - 1), owners]

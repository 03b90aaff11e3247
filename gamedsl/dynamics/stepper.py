"""Rules as init/step pairs over the dict of actions, in the manner of Optax: ours for the user, and theirs for us."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.program import float64, program
from gamedsl.dynamics.calls import learner_for
from gamedsl.dynamics.coordinates import Coordinates
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.dynamics.rates import with_default_rate
from gamedsl.dynamics.rules import Rule
from gamedsl.dynamics.starts import starting_actions
from gamedsl.errors import GameError, listing
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import NUMPY, Array
from gamedsl.model.game import Model

Actions = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Stepper:
    """Pure functions for `jit`, `vmap` and `grad`, which compute in the precision that the caller's JAX has."""

    name: str
    learner: Learner = field(repr=False)
    setting: Setting = field(repr=False)

    def init(self, actions: Actions, stream: Array = 0) -> State:
        """The state holds all but the actions. Runs with different `stream` numbers get different random draws."""
        _require_actions(self.learner.model, actions, "`init` is given")
        state = self.learner.init(np.zeros(self.learner.model.size), np.uint32(0))
        return state._replace(x=None, stream=None if state.stream is None else jnp.asarray(stream, np.uint32))

    def step(self, actions: Actions, state: State) -> tuple[dict[str, Array], State]:
        _require_actions(self.learner.model, actions, "`step` is given")
        if jax.tree.structure(state) != self._state_structure:
            raise GameError(
                f"`step` is given something other than a state of `{self.name}`", remedy="Get one from `init`."
            )
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((actions, state, self.setting))):
            return self._step(actions, state, self.setting)
        with float64():  # outside a transformation the precision is ours to choose
            return jax.tree.map(np.asarray, self._compiled(dict(actions), state, self.setting))

    @cached_property
    def _state_structure(self) -> Any:
        return jax.tree.structure(self.learner.init(np.zeros(self.learner.model.size))._replace(x=None))

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        return jax.jit(self._step)

    def _step(self, actions: Actions, state: State, setting: Setting) -> tuple[dict[str, Array], State]:
        model, coordinates = self.learner.model, self.learner.coordinates
        state = self.learner.step(state._replace(x=coordinates.of(_flat(model, actions), setting.params)), setting)
        return model.unflatten(coordinates.actions(state.x, setting.params)), state._replace(x=None)


def rule(
    game: Checked,
    rule: str = "file",
    *,
    rate: Any = None,
    optimizer: str | None = None,
    noise: Any = None,
    seed: int = 0,
) -> Stepper:
    """A learning rule as `init(actions) -> state` and `step(actions, state) -> (actions, state)`.

    The rate may be a value that JAX is tracing, to differentiate a run by it.
    """
    is_traced = isinstance(rate, jax.core.Tracer)
    options = {"optimizer": optimizer, "noise": noise, "seed": seed, "draws": True}
    learner, setting = learner_for(game, rule, 1.0 if is_traced else rate, **options)  # type: ignore[arg-type]
    if is_traced:
        rates = jnp.broadcast_to(rate, game.model.player_count)[game.model.owners]
        return Stepper(rule, learner, setting._replace(rate=rates))
    x = learner.coordinates.of(starting_actions(game, None, None, seed), setting.params, NUMPY)
    with jax.core.eval_context():
        return Stepper(rule, learner, with_default_rate(learner, setting, x))


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnLearner(Learner):
    """The user's init/step pair, which moves the actions themselves. Its steps are projected like any others."""

    begin: Callable[[Actions], Any]
    move: Callable[[Actions, Any], tuple[Actions, Any]]

    def key(self, *labels: Any) -> None:
        return None

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.model, logits=False)

    def init(self, x: Array, streams: Array = 0) -> State:
        def memory(z: Array) -> list[Array]:
            leaves, structure = jax.tree.flatten(self.begin(self.model.unflatten(z)))
            self._structure[:] = [structure]
            return [z, *map(jnp.asarray, leaves)]

        return State(x, memory=program(None, memory, (0,))(x)[1:])

    def advance(self, state: State, setting: Setting) -> tuple[State, Array]:
        stepped = self.move(self.model.unflatten(state.x), jax.tree.unflatten(self._structure[0], state.memory))
        if not isinstance(stepped, tuple) or len(stepped) != 2:
            raise GameError(f"the `step` of `{self.name}` must return the actions and the state")
        _require_actions(self.model, stepped[0], f"the `step` of `{self.name}` returns")
        leaves = jax.tree.leaves(stepped[1])
        if [jnp.shape(leaf) for leaf in leaves] != [leaf.shape for leaf in state.memory]:
            raise GameError(f"the `step` of `{self.name}` must return a state shaped like the one from its `init`")
        x = self.coordinates.project(_flat(self.model, stepped[0]), setting.params)
        memory = [jnp.asarray(new, old.dtype) for new, old in zip(leaves, state.memory, strict=True)]
        return State(x, memory=memory), state.x - x

    @cached_property
    def _structure(self) -> list[Any]:
        """Of the user's state, of which the loop sees only the leaves."""
        return []


def own_learner(model: Model, pair: Any) -> tuple[Learner, Setting]:
    """From an object with `init` and `step`, or a tuple of the two."""
    begin, move = pair if is_pair(pair) else (getattr(pair, "init", None), getattr(pair, "step", None))
    if not (callable(begin) and callable(move)):
        remedy = 'Write "sos", or give an object with `init(actions)` and `step(actions, state)`.'
        raise GameError(f"a rule is text or an init/step pair, not {type(pair).__name__}", remedy=remedy)
    name = getattr(pair, "name", None) or getattr(move, "__name__", "")
    name = "own rule" if name in ("", "step", "<lambda>") else str(name)
    learner = OwnLearner(model, name, Rule(move, jumps=True), begin=begin, move=move)
    return learner, Setting(dict(model.params), np.ones(model.size), {})


def is_pair(rule: Any) -> bool:
    return isinstance(rule, tuple | list) and len(rule) == 2 and all(map(callable, rule))


def _flat(model: Model, actions: Actions) -> Array:
    return jnp.concatenate([jnp.asarray(actions[action.name], float).ravel() for action in model.actions])


def _require_actions(model: Model, actions: Any, where: str) -> None:
    shapes = {action.name: action.shape for action in model.actions}
    if not isinstance(actions, Mapping) or actions.keys() != shapes.keys():
        raise GameError(f"{where} something other than a dict of the actions {listing(shapes)}")
    for name, shape in shapes.items():
        if np.shape(actions[name]) != shape:
            message = f"{where} `{name}` with the shape {np.shape(actions[name])}, and not {shape}"
            raise GameError(message, remedy="For several starts, use `jax.vmap`.")

"""The frozen description of a checked game.

All actions lie end to end in one flat vector z, in the order of their declaration, each in row-major order. Players are
numbered from 0 in the same order, a family's members in a row. Params are inputs: two models with one `digest` differ
only in their params' values, and share their compiled programs.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gamedsl.model.evaluate import NUMPY, Array, Backend, Evaluator, constant
from gamedsl.model.terms import Index, Shape, Term

SHARED = -1


@dataclass(frozen=True, eq=False)
class Distribution:
    """normal(mean, sd), uniform(lo, hi) or choice(first, last), with arguments that depend on params alone."""

    kind: Literal["normal", "uniform", "choice"]
    arguments: tuple[Term, Term]
    shape: Shape


@dataclass(frozen=True, eq=False)
class Action:
    name: str
    shape: Shape
    offset: int
    owners: np.ndarray  # the number of the player who chooses each entry, shaped like the action
    lower: Term
    upper: Term
    simplex: bool  # entries along the last axis sum to 1
    logits: bool
    start: Term | Distribution | None = None
    search: tuple[Term, Term] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.size)

    def labels(self) -> list[str]:
        """The name of each entry as the user would write it."""
        return entry_labels(self.name, self.shape)


@dataclass(frozen=True, eq=False)
class Role:
    """One `player` statement: a single player, or a family with its index."""

    name: str
    first: int
    index: Index | None

    @property
    def count(self) -> int:
        return self.index.size if self.index else 1

    @property
    def part(self) -> slice:
        return slice(self.first, self.first + self.count)

    @property
    def indices(self) -> tuple[Index, ...]:
        return (self.index,) if self.index else ()


@dataclass(frozen=True, eq=False)
class Who:
    """All of a role, or one member of it (counted from 0). Terms about a whole family may have `index` free."""

    role: Role
    member: int | None = None
    index: Index | None = None

    @property
    def players(self) -> np.ndarray:
        return self.role.first + (np.arange(self.role.count) if self.member is None else np.array([self.member]))


@dataclass(frozen=True, eq=False)
class Conjecture:
    """What each believer expects of each opponent other than itself.

    The arguments, by kind: implicit `eta`; gradient `alpha`; fast `alpha` or `direction`; slope `slope` (a scalar, or
    opponent × own); response `response`. `direction` and `response` are flat vectors of the opponent's size. A
    missing `alpha` means the rate.
    """

    believer: Who
    opponent: Who
    kind: Literal["static", "implicit", "gradient", "fast", "slope", "response", "consistent"]
    arguments: Mapping[str, Term]


@dataclass(frozen=True, eq=False)
class Inequality:
    """The rows `gap <= 0` (or `== 0`) that one side of a constraint puts on some players, or on all at once."""

    holder: Who | None  # None when all players share the multipliers
    gap: Term
    equality: bool
    sign: int  # with which its multipliers count in the statement's: -1 for the lower end of a chain
    kept: np.ndarray  # the entries of the gap that are rows; an infinite limit makes none
    slot: int  # where each holder's multipliers start in the statement's flat array

    @property
    def rows(self) -> int:
        return len(self.kept)


@dataclass(frozen=True, eq=False)
class Constraint:
    name: str  # the user's, or the statement's number
    text: str
    shape: Shape  # of its multipliers: the holders first, where there are several
    inequalities: tuple[Inequality, ...]


@dataclass(frozen=True, eq=False)
class UserRule:
    """A `rule` statement. Its term has the `input` symbols g, chi and the arguments, and `product` nodes."""

    defaults: Mapping[str, Term | None]
    term: Term


@dataclass(frozen=True, eq=False)
class Model:
    title: str
    params: Mapping[str, np.ndarray]
    definitions: Mapping[str, Term]  # of the params that follow other params, in an order in which they can be computed
    structural: frozenset[str]  # params whose values shaped the game: sizes, positions and owners
    roles: tuple[Role, ...]
    actions: tuple[Action, ...]
    objectives: tuple[Term, ...]  # one a role, as the user wrote it, with the role's index free
    signs: np.ndarray  # one a player: 1 for a cost, -1 for a payoff
    rates: tuple[Term, ...]  # one a role; NaN where the file gives none; may use the `input` symbol step
    reports: Mapping[str, Term]
    constraints: tuple[Constraint, ...]
    conjectures: tuple[Conjecture, ...]  # least specific first: a later one overrides an earlier
    leads: np.ndarray  # for each entry of z, whether it moves first
    randoms: Mapping[str, Distribution]  # terms hold their standard draws as `draw` symbols
    rules: Mapping[str, UserRule]

    @cached_property
    def digest(self) -> str:
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        for changes_no_program in ("title", "definitions", "structural"):
            del described[changes_no_program]
        described["params"] = sorted((name, value.shape) for name, value in self.params.items())
        described["bounded"] = [np.isfinite(bound) for bound in self.bounds()]
        return hashlib.sha1(b"|".join(_describe(described)), usedforsecurity=False).hexdigest()

    @property
    def size(self) -> int:
        return sum(action.size for action in self.actions)

    @property
    def player_count(self) -> int:
        return len(self.signs)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each entry of z, the player who chooses it."""
        return np.concatenate([action.owners.ravel() for action in self.actions])

    @cached_property
    def simplices(self) -> tuple[np.ndarray, ...]:
        """For each simplex action, its positions in z: one row for each set of entries that sum to 1."""
        return tuple(
            np.arange(action.offset, action.offset + action.size).reshape(-1, action.shape[-1])
            for action in self.actions
            if action.simplex
        )

    def centred(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors shaped like z, without the part that would change a simplex's sum."""
        vectors = vectors.copy()
        for sets in self.simplices:
            vectors[..., sets] -= vectors[..., sets].mean(axis=-1, keepdims=True)
        return vectors

    @property
    def is_conjectural(self) -> bool:
        return any(conjecture.kind != "static" for conjecture in self.conjectures)

    @property
    def concept(self) -> str:
        if self.is_conjectural:
            return "conjectural"
        return "stackelberg" if self.leads.any() else "generalized" if self.constraints else "nash"

    def player_name(self, player: int) -> str:
        role = next(role for role in self.roles if player < role.part.stop)
        return f"{role.name}[{player - role.first + 1}]" if role.index else role.name

    def labels(self) -> list[str]:
        return [label for action in self.actions for label in action.labels()]

    def unflatten(self, z: Array) -> dict[str, Array]:
        """Action name → value. Leading batch axes of z are kept."""
        return {action.name: z[..., action.part].reshape(z.shape[:-1] + action.shape) for action in self.actions}

    def by_role(self, values: Array) -> dict[str, Array]:
        """Role name → its part of an array whose last axis runs over players."""
        return {role.name: values[..., role.part if role.index else role.first] for role in self.roles}

    def bounds(self, params: Mapping[str, Array] | None = None, backend: Backend = NUMPY) -> tuple[Array, Array]:
        """The flat lower and upper bounds of z. A simplex has [0, 1]."""
        evaluator = Evaluator(backend, {"param": self.params if params is None else params})
        lower = [evaluator.evaluate(action.lower).reshape(-1) for action in self.actions]
        upper = [evaluator.evaluate(action.upper).reshape(-1) for action in self.actions]
        return backend.xp.concatenate(lower), backend.xp.concatenate(upper)

    def search_region(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds, narrowed by the `search` statements."""
        lower, upper = self.bounds()
        for action in self.actions:
            if action.search:
                low, high = (constant(end, self.params).ravel() for end in action.search)
                lower[action.part] = np.maximum(lower[action.part], low)
                upper[action.part] = np.minimum(upper[action.part], high)
        return lower, upper

    def params_with(self, changes: Mapping[str, Array], backend: Backend = NUMPY) -> dict[str, Array]:
        """All params, with some changed and those that follow them recomputed. None of them may be structural."""
        params, changed = {**self.params, **changes}, set(changes)
        for name, definition in self.definitions.items():
            if name not in changes and definition.names("param") & changed:
                params[name] = Evaluator(backend, {"param": params}).evaluate(definition)
                changed.add(name)
        return params


def entry_labels(name: str, shape: Shape) -> list[str]:
    return [f"{name}[{', '.join(str(k + 1) for k in at)}]" if at else name for at in np.ndindex(shape)]


def _describe(part: Any) -> Iterator[bytes]:
    if isinstance(part, Term):
        yield part.digest
    elif isinstance(part, np.ndarray):
        yield repr(part.shape).encode() + part.tobytes()
    elif is_dataclass(part):
        yield from _describe([getattr(part, field.name) for field in fields(part)])
    elif isinstance(part, Mapping):
        yield from _describe(list(part.items()))
    elif isinstance(part, tuple | list):
        yield b"%d(" % len(part)
        for item in part:
            yield from _describe(item)
    else:
        yield repr(part).encode()

"""Which players minimise a convex cost over a convex set, whatever the others do."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, reduce

import numpy as np

from gamedsl.model.deviate import deviated
from gamedsl.model.game import Inequality, Model, Role
from gamedsl.model.terms import (
    CONDITIONS,
    ONE,
    ZERO,
    Index,
    Term,
    broadcast,
    data,
    leaf,
    make,
    unnamed,
    variable,
    walk,
)
from gamedsl.proofs.curvature import AFFINE, Rules, is_entropy
from gamedsl.proofs.interval import VOID, definiteness
from gamedsl.proofs.ranges import OutOfReach, Ranges
from gamedsl.proofs.tangents import degrees, tangent, undeviated

KINKED = CONDITIONS | {"abs", "maximum", "minimum", "max", "min", "norm", "floor"}
STRICTLY_CURVED = frozenset({"exp", "cosh", "softplus", "log", "sqrt"})
MOST_DIRECTIONS = 700
MOST_VIEWS = 1024
MOST_PIECES = 200
FIRST_DIRECTION = -(10**9)  # serial numbers that no index of a game has

# Terms hold no values of params, so what is derived from them serves every later solve of the same game.
at_rest = lru_cache(maxsize=4096)(undeviated)
_VIEWS: dict[tuple[str, str, Term], Term] = {}


def direction(order: int, size: int) -> Index:
    """The index over the directions of a first or a second derivative."""
    return Index(FIRST_DIRECTION - order, "k", 0, size)


def unit_seed(slot: np.ndarray, index: Index) -> Term:
    """For each value of the index, the entries whose slot it is move at unit speed."""
    if index.size == 1:
        return broadcast(ONE, slot.shape)
    return make("where", make("eq", data(slot), variable(index)), ONE, ZERO)


def unit_seeds(kind: str, slots: dict[str, np.ndarray], index: Index) -> tuple[tuple[Term, Term], ...]:
    return tuple((leaf(kind, name, slot.shape), unit_seed(slot, index)) for name, slot in slots.items())


@lru_cache(maxsize=1024)
def derivative(term: Term, seeds: tuple[tuple[Term, Term | None], ...]) -> Term:
    rate = tangent(term, dict(seeds))
    return broadcast(ZERO, term.shape) if rate is None else rate


def is_regular(term: Term, ranges: Ranges) -> bool:
    """Whether it is smooth in the box, except perhaps on faces where an affine argument reaches zero."""
    if any(part.op in KINKED and part.names("action") for part in walk(term)):
        return False
    degree = degrees(term, lambda part: part.op == "action")
    for part in degree:
        if part.op == "tan" and degree[part]:
            return False
        if part.op in ("div", "log", "sqrt", "pow") and degree[part] == np.inf:
            argument = part.args[part.op == "div"]
            if part.op == "pow" and _is_natural(part.args[1], ranges):
                continue
            span = ranges.of(argument)
            is_clear = span.mignitude > 0 if part.op == "div" else span.lo > 0
            if not np.all(is_clear | ((span.lo >= 0) & (degree[argument] <= 1))):
                return False
    return True


def _is_natural(exponent: Term, ranges: Ranges) -> bool:
    if not exponent.is_known:
        return False
    span = ranges.of(exponent)
    return bool(np.all((span.lo == span.hi) & (span.lo >= 0) & (span.lo % 1 == 0)))


class Problem:
    """What one role minimises. All its members are examined at once."""

    def __init__(self, model: Model, role: Role, ranges: Ranges) -> None:
        self.model, self.role, self.ranges = model, role, ranges
        seen = self.seen(model.objectives[model.roles.index(role)])
        signs = model.signs[role.part]
        if np.any(signs != signs[0]):
            seen = make("take", data(signs), variable(role.indices[0]), detail=0) * seen
        self.cost = -seen if np.all(signs < 0) else seen
        self.rules = Rules("own", lambda term: ranges.of(at_rest(term)), self._is_share)

    def seen(self, term: Term) -> Term:
        """The term when a member deviates alone."""
        key = (self.model.digest, self.role.name, term)
        if key not in _VIEWS:
            if len(_VIEWS) > MOST_VIEWS:
                _VIEWS.clear()
            _VIEWS[key] = deviated(term, self.role, self.model.actions)
        return _VIEWS[key]

    @cached_property
    def entries(self) -> np.ndarray:
        """Which entries of z the role chooses."""
        return (self.model.owners >= self.role.first) & (self.model.owners < self.role.part.stop)

    @cached_property
    def slots(self) -> dict[str, np.ndarray]:
        """For each entry of the role's actions, its place among its owner's entries."""
        owners = self.model.owners
        order = np.argsort(owners, kind="stable")
        places = np.empty(len(owners))
        places[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
        mine = [action for action in self.model.actions if self.entries[action.offset]]
        return {action.name: places[action.part].reshape(action.shape) for action in mine}

    @cached_property
    def width(self) -> int:
        """The most entries that one member chooses."""
        return 1 + int(max(slot.max() for slot in self.slots.values()))

    def slope(self, term: Term, order: int = 1) -> Term:
        """The derivative in each member's own entries, which `direction(order, width)` runs over."""
        if self.width > MOST_DIRECTIONS:
            raise OutOfReach
        return derivative(term, unit_seeds("own", self.slots, direction(order, self.width)))

    def least_curvature(self, term: Term) -> np.ndarray:
        """For each member, a lower bound on the eigenvalues of a scalar term's own Hessian."""
        with suppress(OutOfReach):
            if is_regular(at_rest(term), self.ranges):
                over = (*self.role.indices, direction(1, self.width), direction(2, self.width))
                hessians = self.ranges.of(at_rest(self.slope(self.slope(term), 2)), over)
                if np.all(hessians.grade < VOID):
                    return definiteness(hessians).reshape(-1)
        return np.full(self.role.count, -np.inf)

    @cached_property
    def has_convex_cost(self) -> np.ndarray:
        unsettled = [piece for piece in _pieces(self.cost) if not self._by_rules(piece)]
        if not unsettled:
            return np.ones(self.role.count, bool)
        is_convex = self.least_curvature(reduce(Term.__add__, unsettled)) >= 0
        return is_convex if is_convex.all() else is_convex | (self.least_curvature(self.cost) >= 0)

    def _by_rules(self, term: Term) -> bool:
        try:
            return self.rules.of(term).convex
        except OutOfReach:
            return False

    def has_strictly_convex_cost(self) -> bool:
        pieces = list(_pieces(self.cost))
        if all(map(self._by_rules, pieces)) and set(self.slots) <= set(map(self._curved, pieces)):
            return True
        return bool(np.all(self.least_curvature(self.cost) > 0))

    def _curved(self, piece: Term) -> str | None:
        """The action x, if this convex piece is a multiple, not 0, of Σ x·log x or of Σ f(x − a) for a curved f."""
        term = unnamed(piece)
        moving = [arg for arg in term.args if self.rules.moves(arg)]
        if len(moving) == 1 and (term.op in ("neg", "sum", "mul") or (term.op == "div" and moving[0] == term.args[0])):
            factors = [arg for arg in term.args if arg not in moving]
            is_safe = all(arg.is_known and np.all(self.ranges.of(arg).mignitude > 0) for arg in factors)
            return self._curved(moving[0]) if is_safe else None
        if term.op in ("mul", "matmul") and term.args[0].op == "own" and is_entropy(*term.args):
            return term.args[0].detail
        is_power = term.op == "pow" and (power := unnamed(term.args[1])).op == "number" and power not in (ZERO, ONE)
        is_square = term.op in ("mul", "matmul") and term.args[0] == term.args[1]
        if not (is_power or is_square or term.op in STRICTLY_CURVED):
            return None
        base = unnamed(term.args[0])
        moving = [arg for arg in base.args if self.rules.moves(arg)] if base.op in ("add", "sub") else [base]
        return moving[0].detail if len(moving) == 1 and moving[0].op == "own" else None

    def _is_share(self, top: Term, bottom: Term) -> bool:
        """Whether top/bottom is a·x/(b·x + s) with a, b, s >= 0, for x the distance from the lower bound."""
        lower = self.model.bounds()[0]
        if self.width > 1 or not np.isfinite(lower[self.entries]).all():
            return False
        at_lower = Ranges(self.model, own_at_lower=True).of(top)
        self.ranges.params_read |= top.names("param")
        signs = [self.ranges.of(at_rest(term)).lo >= 0 for term in (bottom, self.slope(top), self.slope(bottom))]
        return bool(np.all(at_lower.magnitude == 0)) and all(map(np.all, signs))

    def is_convex_in(self, row: Inequality) -> bool:
        """Whether a constraint leaves each member a convex set."""
        gap = self.seen(row.gap)
        try:
            if row.equality:
                return self.rules.of(gap) == AFFINE
            return self._by_rules(gap) or (not gap.shape and bool(np.all(self.least_curvature(gap) >= 0)))
        except OutOfReach:
            return False

    def is_convex(self) -> np.ndarray:
        rows = [row for constraint in self.model.constraints for row in constraint.inequalities]
        faced = [row for row in rows if row.holder is None or row.holder.role is self.role]
        return self.has_convex_cost & all(map(self.is_convex_in, faced))


def _pieces(term: Term) -> Iterator[Term]:
    """Scalar terms whose sum it is."""
    stack, seen = [(term, False)], 0
    while stack:
        part, is_negated = stack.pop()
        part, seen = unnamed(part), seen + 1
        if part.op in ("add", "sub", "neg") and seen < MOST_PIECES:
            flips = {"add": (False, False), "sub": (False, True), "neg": (True,)}[part.op]
            stack += [(arg, is_negated != flip) for arg, flip in zip(part.args, flips, strict=True)]
        else:
            yield -part if is_negated else part

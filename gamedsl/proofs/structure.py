"""What the form of a game proves before anything is solved, at any size."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.terms import Term
from gamedsl.proofs.convexity import is_kinked, problems
from gamedsl.proofs.interval import quietly
from gamedsl.proofs.ranges import feasible_box
from gamedsl.proofs.tangents import degrees
from gamedsl.proofs.uniqueness import reason_for_uniqueness


@dataclass(frozen=True, eq=False)
class Structure:
    convex: np.ndarray  # for each player: whatever the others do, its first-order conditions make a best reply
    uniqueness: str | None  # why at most one point meets all players' conditions
    affine: bool  # the costs are quadratic and the constraints linear
    kinked: bool

    @property
    def unique(self) -> bool:
        return self.uniqueness is not None


@lru_cache(maxsize=256)
def degree(term: Term, action: str | None = None) -> float:
    """As a polynomial in one action, or in all."""
    return degrees(term, lambda part: part.op == "action" and action in (None, part.detail))[term]


@lru_cache(maxsize=4)
def structure(model: Model) -> Structure:
    """Conjectures and leaders change the conditions, so `unique` is claimed only without them."""
    gaps = [row.gap for constraint in model.constraints for row in constraint.inequalities]
    affine = all(degree(cost) <= 2 for cost in model.objectives) and all(degree(gap) <= 1 for gap in gaps)
    kinked = is_kinked(*model.objectives, *gaps)
    with quietly():
        roles = problems(model, feasible_box(model))
        convex = np.concatenate([problem.is_convex() for problem in roles])
        may_be_unique = convex.all() and model.concept in ("nash", "generalized")
        return Structure(convex, reason_for_uniqueness(model, roles) if may_be_unique else None, affine, kinked)

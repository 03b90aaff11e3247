"""What the form of a game proves before anything is solved, at any size."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.roll import as_family
from gamedsl.model.terms import deep_recursion
from gamedsl.proofs.convexity import Problem
from gamedsl.proofs.interval import quietly
from gamedsl.proofs.ranges import CANNOT, Ranges
from gamedsl.proofs.states import curvatures
from gamedsl.proofs.uniqueness import reason_for_uniqueness

MOST_REMEMBERED = 16


@dataclass(frozen=True, eq=False)
class Structure:
    convex: np.ndarray  # for each player: whatever the others do, its first-order conditions make a best reply
    uniqueness: str | None  # why at most one point meets all players' conditions

    @property
    def unique(self) -> bool:
        return self.uniqueness is not None


# By digest: the last answer, and the params on which it rests. New costs in a Cournot game need no new proof.
_KNOWN: dict[str, tuple[Structure, dict[str, np.ndarray]]] = {}


def structure(model: Model) -> Structure:
    """Conjectures and leaders change the conditions, so `unique` is claimed only without them."""
    known, premises = _KNOWN.get(model.digest, (None, {}))
    if known and all(np.array_equal(model.params[name], value) for name, value in premises.items()):
        return known
    with quietly(), deep_recursion():
        game = model if model.constraints else as_family(model) or model
        ranges = Ranges(game)
        problems = [Problem(game, role, ranges) for role in game.roles]
        convex = np.concatenate([problem.is_convex() for problem in problems])
        is_nash = model.concept in ("nash", "generalized")
        result = Structure(convex, reason_for_uniqueness(game, problems) if is_nash and convex.all() else None)
        with suppress(*CANNOT):
            own, joint = curvatures(model)
            ranges.params_read |= set(model.params)
            result = Structure(
                convex | (own >= 0), "strong monotonicity" if is_nash and joint > 0 else result.uniqueness
            )
    if len(_KNOWN) >= MOST_REMEMBERED:
        _KNOWN.clear()
    _KNOWN[model.digest] = result, {name: model.params[name].copy() for name in ranges.params_read}
    return result

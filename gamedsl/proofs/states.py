"""Convexity and uniqueness in games with a linear state over time, beyond what composition rules show.

The game is written out in scalars, and the Jacobian of the players' own gradients is enclosed over the whole box.
"""

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.terms import walk
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.interval import SMOOTH, Interval, around, definiteness
from gamedsl.proofs.nodes import jacobian, tape_of
from gamedsl.proofs.ranges import OutOfReach
from gamedsl.proofs.tangents import degrees

MOST_WORK = 600_000  # entries of the Jacobian times entries of the states


def curvatures(model: Model) -> tuple[np.ndarray, float]:
    """Lower bounds on the eigenvalues of each player's own Hessian, and of the Jacobian's symmetric part."""
    terms = list(walk(*model.objectives))
    states = [term for term in terms if term.op == "scan"]
    if not states or model.constraints or any(term.op == "fixed" for term in terms):
        raise OutOfReach
    if model.size**2 * sum(state.size for state in states) > MOST_WORK:
        raise OutOfReach
    # Other laws of motion give enclosures that are slow to make, and too wide to be of use.
    laws = [state.args[0] for state in states]
    if any(degrees(law, lambda part: part.op in ("action", "past"))[law] > 1 for law in laws):
        raise OutOfReach
    game, (lower, upper), size = Expansion(model), model.bounds(), model.size
    field = game.field([game.graph.zero] * len(game.prices), game.graph.one)
    slopes = [node for row in jacobian(game.graph, field, game.z) for node in row]
    box = Interval(around(lower).lo, around(upper).hi)
    values = enclose(tape_of(game.graph, [*slopes, *field, *game.resting_costs]), box[None])[0]
    if np.any(values.grade > SMOOTH):
        raise OutOfReach
    matrix = values[: size**2].reshape((size, size))
    owned = (model.owners == player for player in range(model.player_count))
    return np.array([definiteness(matrix[np.ix_(mine, mine)]) for mine in owned]), float(definiteness(matrix))

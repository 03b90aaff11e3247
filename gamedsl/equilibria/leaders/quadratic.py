"""Proofs for leaders in small games with quadratic costs and no constraints but bounds, in exact fractions.

For each choice of which followers sit on their bounds, the reaction is affine and the leader's cost is a quadratic.
Every equilibrium of the followers lies on one of these pieces. With a single piece, convexity proves the point. With
more, each is an interval of a scalar action, on which the least cost is known in closed form.
"""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.terms import walk
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.nodes import ancestors, exactly, jacobian, substituted
from gamedsl.proofs.ranges import OutOfReach

MOST_UNKNOWNS, MOST_PIECES = 16, 128
BLUR = Fraction(1, 10**12)  # a gain does not count if moving each action by this much of its size could explain it
POLYNOMIAL = frozenset({"add", "sub", "mul", "neg"})


class Quadratic:
    """Player i's gradient in everyone's actions is hessians[i] @ z + slopes[i]. Raises OutOfReach in other games."""

    def __init__(self, model: Model) -> None:
        is_fixed = any(term.op == "fixed" for term in walk(*model.objectives))
        if model.size > MOST_UNKNOWNS or model.constraints or model.simplices or is_fixed:
            raise OutOfReach
        self.model, self.following = model, np.flatnonzero(~model.leads)
        self.ends = [[None if np.isinf(end) else Fraction(exactly(end)) for end in ends] for ends in model.bounds()]
        # Where each following entry may be: off its bounds, or on the lower (0) or upper (1).
        self.places = [[None, *(side for side in (0, 1) if self.ends[side][k] is not None)] for k in self.following]
        self.piece_count = math.prod(map(len, self.places))
        if self.piece_count > MOST_PIECES:
            raise OutOfReach
        self.hessians, self.slopes = _coefficients(Expansion(model))

    def proves(self, z: np.ndarray) -> bool:
        """Whether no leader gains, at a point where the first-order conditions hold and the followers are content."""
        point = np.array([Fraction(value) for value in z])
        return all(self._is_best(point, leader) for leader in np.unique(self.model.owners[self.model.leads]))

    def _is_best(self, z: np.ndarray, leader: int) -> bool:
        mine = np.flatnonzero(self.model.leads & (self.model.owners == leader))
        hessian, slope = self.hessians[leader], self.slopes[leader]
        if len(mine) > 1:
            return self.piece_count == 1 and all(
                _is_convex(moves.T @ hessian @ moves) for _, _, moves in self._pieces(z, mine)
            )
        blur = BLUR * (np.abs(z) + np.abs(z).max() / 1000)
        enough = (hessian @ z / 2 + slope) @ z - (np.abs(hessian @ z + slope) + np.abs(hessian) @ blur) @ blur
        for sides, origin, moves in self._pieces(z, mine):
            along = moves[:, 0]
            cost = (
                along @ hessian @ along / 2,
                (hessian @ origin + slope) @ along,
                (hessian @ origin / 2 + slope) @ origin,
            )
            if (interval := self._interval(sides, origin, along)) and _least(*cost, *interval) < enough:
                return False
        return True

    def _pieces(self, z: np.ndarray, mine: np.ndarray) -> Iterator[tuple[tuple, np.ndarray, np.ndarray]]:
        """Each piece's sides, its actions where the leader's are 0, and how they move with each of the leader's."""
        for sides in itertools.product(*self.places):
            # Column 0 is the origin, and the others are the moves.
            affine = np.full((len(z), 1 + len(mine)), Fraction(0))
            affine[self.model.leads, 0] = z[self.model.leads]
            affine[mine] = np.eye(len(mine), 1 + len(mine), 1, int) * Fraction(1)
            for entry, side in zip(self.following, sides, strict=True):
                affine[entry, 0] = Fraction(0) if side is None else self.ends[side][entry]
            free = self.following[[side is None for side in sides]]
            matrix, offset = self._forces(free)
            forces = matrix @ affine
            forces[:, 0] += offset
            affine[free] = -_solved(matrix[:, free], forces)
            yield sides, affine[:, 0], affine[:, 1:]

    def _forces(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The owners' own gradients in these entries, as a matrix and an offset."""
        return self.hessians[self.model.owners[entries], entries], self.slopes[self.model.owners[entries], entries]

    def _interval(self, sides: tuple, origin: np.ndarray, along: np.ndarray) -> tuple | None:
        """The leader's actions t at which all keep to their bounds, and forces hold those who sit on them."""
        limits = [  # each says that value + rate·t ≥ 0
            (sign * (origin[entry] - end), sign * along[entry])
            for sign, ends in zip((1, -1), self.ends, strict=True)
            for entry, end in enumerate(ends)
            if end is not None and (along[entry] or not self.model.leads[entry])
        ]
        for side, row, offset in zip(sides, *self._forces(self.following), strict=True):
            if side is not None:
                limits.append(((1 - 2 * side) * (row @ origin + offset), (1 - 2 * side) * (row @ along)))
        low = max((-value / rate for value, rate in limits if rate > 0), default=-math.inf)
        high = min((-value / rate for value, rate in limits if rate < 0), default=math.inf)
        return (low, high) if low <= high and all(value >= 0 for value, rate in limits if not rate) else None


def _coefficients(expansion: Expansion) -> tuple[np.ndarray, np.ndarray]:
    graph, z, costs = expansion.graph, expansion.z, expansion.resting_costs
    for node in ancestors(costs):
        is_power = node.operation == "power" and node.literal >= 0
        is_share = node.operation == "div" and node.operands[1].exact
        if node.operands and not (node.operation in POLYNOMIAL or is_power or is_share):
            raise OutOfReach
    gradients = [node for row in jacobian(graph, costs, z) for node in row]
    hessians = [node.exact for row in jacobian(graph, gradients, z) for node in row]
    slopes = [node.exact for node in substituted(graph, gradients, dict.fromkeys(z, graph.zero))]
    if None in hessians or None in slopes:
        raise OutOfReach
    return np.reshape(hessians, (len(costs), len(z), len(z))), np.reshape(slopes, (len(costs), len(z)))


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By Gauss–Jordan elimination. Followers whose matrix is singular may have answers that are on no piece."""
    both = np.hstack([matrix, right])
    for k in range(len(matrix)):
        pivot = k + np.abs(both[k:, k]).argmax()
        both[[k, pivot]] = both[[pivot, k]]
        if not both[k, k]:
            raise OutOfReach
        row = both[k] / both[k, k]
        both -= np.outer(both[:, k], row)
        both[k] = row
    return both[:, len(matrix) :]


def _is_convex(hessian: np.ndarray) -> bool:
    """Strictly: every pivot is positive."""
    while len(hessian) and hessian[0, 0] > 0:
        hessian = hessian[1:, 1:] - np.outer(hessian[1:, 0], hessian[0, 1:]) / hessian[0, 0]
    return not len(hessian)


def _least(a: Fraction, b: Fraction, c: Fraction, low: Fraction | float, high: Fraction | float) -> Fraction | float:
    """Of a·t² + b·t + c on an interval, whose ends may be infinite."""
    if a > 0:
        places = [min(max(-b / (2 * a), low), high)]
    elif (low == -math.inf and (a < 0 or b > 0)) or (high == math.inf and (a < 0 or b < 0)):
        return -math.inf
    else:
        places = [end for end in (low, high) if abs(end) != math.inf]
    return min(((a * t + b) * t + c for t in places), default=c)

"""Points on a curve of solutions of a box complementarity problem with one param.

A point is y = (w, t). While the same unknowns stay on the same bounds, the others satisfy F_free(w, t) = 0, a smooth
curve. It is followed by pseudo-arclength continuation (Keller 1977): predict along the tangent, then correct by
Newton's method in the plane normal to it. All lengths and angles are measured in each unknown's own scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

LOWER, FREE, UPPER = -1, 0, 1
SLACK = 1e-10  # by which rounding may break a bound
CORRECTIONS = 8
CONVERGED = 1e-11
ROUNDING = 1e-7  # a Newton step this small that no longer shrinks is rounding
FULL_RANK = 1e-9


class Linearised(NamedTuple):
    y: np.ndarray  # with the blocked unknowns on their bounds
    field: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    slopes: np.ndarray  # of the field, one row a direction
    drift: np.ndarray  # how y moves with t alone: the blocked unknowns follow their bounds


class Family(Protocol):
    """A problem with one param. `sides` says of each unknown whether it is on a bound, and on which."""

    work: float  # so far, in linearisations of a small problem

    def scale(self, y: np.ndarray) -> np.ndarray:
        """What counts as a large change in each entry of y."""

    def resting(self, y: np.ndarray) -> np.ndarray:
        """The sides on which the unknowns lie."""

    def contains(self, y: np.ndarray) -> bool:
        """Whether y lies in the region of interest."""

    def linearise(self, y: np.ndarray, sides: np.ndarray, directions: np.ndarray) -> Linearised:
        """The field and its slopes. The last direction is that of t."""

    def eigenvalues(self, node: "Node") -> np.ndarray:
        """Those that decide stability: positive real parts attract."""


@dataclass(frozen=True, eq=False)
class Node:
    family: Family
    y: np.ndarray
    sides: np.ndarray
    scale: np.ndarray
    residual: np.ndarray  # F_free
    jacobian: np.ndarray  # of F_free, in the free unknowns and t
    drift: np.ndarray
    forces: np.ndarray  # the whole field, as distances
    gaps: np.ndarray  # to the lower bounds and to the upper ones
    tangent: np.ndarray

    @property
    def moving(self) -> np.ndarray:
        return _moving(self.sides)

    @cached_property
    def margins(self) -> np.ndarray:
        """For each side and unknown, how far the active set is from changing there. Negative where it is wrong."""
        held = np.where(self.gaps.sum(axis=0) > 0, -self.sides * self.forces, np.inf)
        return np.where(self.sides == FREE, self.gaps, np.where(self.sides == [[LOWER], [UPPER]], held, np.inf))

    @property
    def feasible(self) -> bool:
        return bool(self.margins.min() >= -SLACK)

    @property
    def held(self) -> np.ndarray:
        """The sides, with an unknown that rests on a bound without pressing against it counted as free."""
        return np.where(self.margins.min(axis=0) > SLACK, self.sides, FREE)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        return self.family.eigenvalues(self)

    @cached_property
    def row_sizes(self) -> np.ndarray:
        sizes = np.linalg.norm(self.jacobian * self.scale[self.moving], axis=1)
        return np.where(sizes > 0, sizes, 1.0)

    def balanced(self, row_sizes: np.ndarray | None = None) -> np.ndarray:
        """The Jacobian without the units of the costs and of the unknowns."""
        return self.jacobian * self.scale[self.moving] / (self.row_sizes if row_sizes is None else row_sizes)[:, None]

    def bordered(self, normal: np.ndarray) -> np.ndarray:
        return np.vstack([self.balanced(), (normal / self.scale)[self.moving]])

    def spread(self, move: np.ndarray) -> np.ndarray:
        """The change in all of y that goes with a scaled change in the free unknowns and t."""
        change = self.drift * move[-1] * self.scale[-1]
        change[self.moving] = move * self.scale[self.moving]
        return change

    def length(self, change: np.ndarray) -> float:
        return float(np.linalg.norm((change / self.scale)[self.moving]))

    def cosine(self, direction: np.ndarray) -> float:
        """Of the angle between the tangent and a direction."""
        return float((self.tangent * direction / self.scale**2)[self.moving].sum() / self.length(direction))

    def heading(self, direction: np.ndarray) -> "Node":
        return replace(self, tangent=direction / self.length(direction))


def _moving(sides: np.ndarray) -> np.ndarray:
    return np.append(np.flatnonzero(sides == FREE), len(sides))


def node_at(family: Family, y: np.ndarray, sides: np.ndarray, tangent: np.ndarray) -> Node | None:
    """The linearisation at y, which need not be a solution; None outside the field's domain."""
    moving, scale = _moving(sides), family.scale(y)
    # The first two directions move the blocked unknowns too, only to learn the size of each row of the field.
    directions = np.zeros((len(moving) + 2, len(y)))
    directions[:2] = scale * np.sin(np.outer([1.0, 2.3], np.arange(1, len(y) + 1)))
    directions[np.arange(2, len(directions)), moving] = 1
    at = family.linearise(y, sides, directions)
    residual, jacobian = at.field[moving[:-1]], at.slopes[2:, moving[:-1]].T
    if not (np.isfinite(residual).all() and np.isfinite(jacobian).all()):
        return None
    sizes = np.nan_to_num(np.abs(at.slopes[:2]).max(axis=0), nan=0, posinf=0) + np.abs(at.field)
    forces = np.where(np.isfinite(at.field), at.field / np.where(sizes > 0, sizes, 1), np.sign(at.field))
    gaps = np.stack([at.y[:-1] - at.lower, at.upper - at.y[:-1]]) / scale[:-1]
    return Node(family, at.y, sides, scale, residual, jacobian, at.drift, forces, gaps, tangent)


def corrected(
    family: Family, y: np.ndarray, sides: np.ndarray, normal: np.ndarray, reach: float, patient: bool = False
) -> Node | None:
    """The solution within `reach` of y, in the plane through y with this normal. Its tangent points the same way.

    Unless it is `patient`, Newton's method must contract from the start, which keeps it on the nearest curve.
    """
    last = np.inf
    for _ in range(4 * CORRECTIONS if patient else CORRECTIONS):
        if (node := node_at(family, y, sides, normal)) is None:
            return None
        right = np.zeros((len(node.moving), 2))
        right[:-1, 0], right[-1, 1] = -node.residual / node.row_sizes, 1
        try:
            step, tangent = np.linalg.solve(node.bordered(normal), right).T
        except np.linalg.LinAlgError:
            return None
        size = float(np.linalg.norm(step))
        if size < CONVERGED or last / 2 < size < ROUNDING:
            return replace(node, y=node.y + node.spread(step)).heading(node.spread(tangent))
        if not size <= (reach if patient else min(reach, last * 0.7)):
            return None
        y, last = node.y + node.spread(step), size
    return None


def advanced(node: Node, length: float) -> Node | None:
    return corrected(node.family, node.y + length * node.tangent, node.sides, node.tangent, abs(length) / 2)


def oriented(family: Family, y: np.ndarray, sides: np.ndarray) -> Node | None:
    """The node at a solution, with a tangent; None unless just one curve passes through it."""
    if (node := node_at(family, y, sides, np.zeros(len(y)))) is None:
        return None
    _, values, vectors = np.linalg.svd(node.balanced())
    if values.min(initial=1) < FULL_RANK:
        return None
    return node.heading(node.spread(vectors[-1]) * (1 if vectors[-1, -1] >= 0 else -1))

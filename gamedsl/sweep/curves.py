"""Points on a curve of solutions of a box complementarity problem with one param.

A point is y = (w, t). While the same unknowns stay on the same bounds, the others satisfy F_free(w, t) = 0, a smooth
curve. It is followed by pseudo-arclength continuation (Keller 1977): predict along the tangent, then correct in the
plane normal to it. All lengths and angles are measured in each unknown's own scale.

A `Place` costs one evaluation of the field, and a `Node` a whole Jacobian. So corrections and searches are made with
places and the last node's matrix, and only what is kept becomes a node.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from gamedsl.equilibria.finding.krylov import irregular

LOWER, FREE, UPPER = -1, 0, 1
SLACK = 1e-10  # by which rounding may break a bound
CORRECTIONS = 8
CHORD_STEPS = 14
CHORD_CONTRACTION = 0.3
CONVERGED = 1e-11
ROUNDING = 1e-7  # a Newton step this small that no longer shrinks is rounding
FULL_RANK = 1e-9
NEUTRAL = 1e-10  # a real part this small beside its eigenvalue counts as 0


class Evaluated(NamedTuple):
    y: np.ndarray  # with the blocked unknowns on their bounds
    field: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    drift: np.ndarray  # how y moves with t alone: the blocked unknowns follow their bounds


class Linearised(NamedTuple):
    at: Evaluated
    jacobian: np.ndarray
    sizes: np.ndarray


class Family(Protocol):
    """A problem with one param. `sides` says of each unknown whether it is on a bound, and on which."""

    work: float  # so far, in linearisations of a small problem
    is_small: bool  # so that a Jacobian costs no more than the field alone

    def scale(self, y: np.ndarray) -> np.ndarray:
        """What counts as a large change in each entry of y."""

    def resting(self, y: np.ndarray) -> np.ndarray:
        """The sides on which the unknowns lie."""

    def contains(self, y: np.ndarray) -> bool:
        """Whether y lies in the region of interest."""

    def evaluate(self, y: np.ndarray, sides: np.ndarray) -> Evaluated:
        """The field and the bounds."""

    def linearise(self, y: np.ndarray, sides: np.ndarray, scale: np.ndarray) -> Linearised:
        """The same, with the derivatives that a node holds."""

    def eigenvalues(self, node: "Node") -> np.ndarray:
        """Those that decide stability: positive real parts attract."""

    def damping(self, node: "Node") -> float:
        """About how far they all lie on the attracting side, if that is cheaply seen, and otherwise 0."""

    def softening(self, start: "Node", end: "Node") -> float:
        """Between two damped nodes with the same sides, the largest share by which any direction's damping changes."""


@dataclass(eq=False)
class Place:
    family: Family
    y: np.ndarray
    sides: np.ndarray
    scale: np.ndarray
    field: np.ndarray
    sizes: np.ndarray  # by how much each row of the field changes over one scale
    gaps: np.ndarray  # to the lower bounds and to the upper ones

    @cached_property
    def moving(self) -> np.ndarray:
        """The free unknowns, and t."""
        return np.append(np.flatnonzero(self.sides == FREE), len(self.sides))

    @cached_property
    def margins(self) -> np.ndarray:
        """For each side and unknown, how far the active set is from changing there. Negative where it is wrong."""
        sizes = self.sizes + np.abs(self.field)
        forces = np.where(np.isfinite(self.field), self.field / np.where(sizes > 0, sizes, 1), np.sign(self.field))
        held = np.where(self.gaps.sum(axis=0) > 0, -self.sides * forces, np.inf)
        return np.where(self.sides == FREE, self.gaps, np.where(self.sides == [[LOWER], [UPPER]], held, np.inf))

    @property
    def feasible(self) -> bool:
        return bool(self.margins.min() >= -SLACK)

    @property
    def held(self) -> np.ndarray:
        """The sides, with an unknown that rests on a bound without pressing against it counted as free."""
        return np.where(self.margins.min(axis=0) > SLACK, self.sides, FREE)

    def scaled(self, change: np.ndarray) -> np.ndarray:
        """The part of a change in y that belongs to the free unknowns and t, in their scales."""
        return (change / self.scale)[self.moving]

    def length(self, change: np.ndarray) -> float:
        return float(np.linalg.norm(self.scaled(change)))


@dataclass(eq=False)
class Node(Place):
    jacobian: np.ndarray  # of F_free, in the free unknowns and t
    drift: np.ndarray
    normal: np.ndarray  # any direction that is not square to the curve: it borders the Jacobian
    tangent: np.ndarray

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        return self.family.eigenvalues(self)

    @cached_property
    def damping(self) -> float:
        return self.family.damping(self)

    @cached_property
    def real_parts(self) -> np.ndarray:
        """Those of the eigenvalues in order; or the damping, which stands for them all."""
        return np.array([self.damping]) if self.damping else np.sort(real_parts_of(self.eigenvalues))

    @cached_property
    def row_sizes(self) -> np.ndarray:
        sizes = np.sqrt(np.einsum("ij,ij,j->i", self.jacobian, self.jacobian, self.scale[self.moving] ** 2))
        return np.where(sizes > 0, sizes, 1.0)

    def balanced(self, row_sizes: np.ndarray) -> np.ndarray:
        """The Jacobian without the units of the costs and of the unknowns."""
        return self.jacobian * self.scale[self.moving] / row_sizes[:, None]

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the balanced Jacobian over the normal. For a large one, each copy would cost as much as the factors."""
        bordered = np.empty((len(self.moving),) * 2, order="F")
        np.multiply(self.jacobian, self.scale[self.moving], out=bordered[:-1])
        bordered[:-1] /= self.row_sizes[:, None]
        bordered[-1] = self.scaled(self.normal) / self.length(self.normal)
        return lapack.dgetrf(bordered, overwrite_a=True)[:2]

    @property
    def is_regular(self) -> bool:
        """Whether just one curve passes through the node."""
        return bool(lapack.dgecon(self._factors[0], 1.0)[0] > FULL_RANK / len(self.moving))

    @cached_property
    def _determinant_sign(self) -> float:
        factors, pivots = self._factors
        return (-1) ** np.count_nonzero(pivots != np.arange(len(pivots))) * np.sign(factors.diagonal()).prod()

    @property
    def orientation(self) -> float:
        """The sign of the determinant of the Jacobian, bordered by the tangent."""
        return self._determinant_sign * np.sign(self.scaled(self.tangent) @ self.scaled(self.normal))

    def correction(self, field: np.ndarray) -> np.ndarray:
        """The scaled move, square to the normal, that would cancel this field."""
        return lapack.dgetrs(*self._factors, np.append(-field[self.moving[:-1]] / self.row_sizes, 0))[0]

    def null_direction(self) -> np.ndarray:
        """The direction in which the field stays the same, on the side of the normal."""
        return self.spread(lapack.dgetrs(*self._factors, 1.0 * (self.moving == len(self.sides)))[0])

    def spread(self, move: np.ndarray) -> np.ndarray:
        """The change in all of y that goes with a scaled change in the free unknowns and t."""
        change = self.drift * move[-1] * self.scale[-1]
        change[self.moving] = move * self.scale[self.moving]
        return change

    def cosine(self, direction: np.ndarray) -> float:
        """Of the angle between the tangent and a direction."""
        return float(self.scaled(self.tangent) @ self.scaled(direction) / self.length(direction))

    def heading(self, direction: np.ndarray) -> "Node":
        """With another tangent. What is known of the matrix is kept."""
        turned = copy.copy(self)
        turned.tangent = direction / self.length(direction)
        return turned


def real_parts_of(eigenvalues: np.ndarray) -> np.ndarray:
    """With 0 in place of rounding errors."""
    values, sizes = eigenvalues.real, np.abs(eigenvalues)
    return np.where(np.abs(values) > NEUTRAL * sizes + 1e-14 * sizes.max(initial=0), values, 0.0)


def _gaps(at: Evaluated, scale: np.ndarray) -> np.ndarray:
    return np.array([at.y[:-1] - at.lower, at.upper - at.y[:-1]]) / scale[:-1]


def node_at(family: Family, y: np.ndarray, sides: np.ndarray, normal: np.ndarray) -> Node | None:
    """The linearisation at y, which need not be a solution; None outside the field's domain."""
    scale = family.scale(y)
    at, jacobian, sizes = family.linearise(y, sides, scale)
    if not (np.isfinite(at.field[sides == FREE]).all() and np.isfinite(jacobian).all()):
        return None
    return Node(family, at.y, sides, scale, at.field, sizes, _gaps(at, scale), jacobian, at.drift, normal, normal)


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
        step = node.correction(node.field)
        y, size = node.y + node.spread(step), float(np.linalg.norm(step))
        if size < CONVERGED or last / 2 < size < ROUNDING:
            node.y = y
            return node.heading(node.null_direction())
        if not size <= (reach if patient else min(reach, last * 0.7)):
            return None
        last = size
    return None


def settled(near: Node, y: np.ndarray, reach: float) -> Place | None:
    """The same by the chord method, with the matrix and the tangent of a node nearby. None unless that is quick."""
    family, along = near.family, near.scaled(near.tangent)
    for _ in range(CHORD_STEPS):
        at = family.evaluate(y, near.sides)
        step = near.correction(at.field)
        step -= (step @ along) * along
        if (size := float(np.linalg.norm(step))) < CONVERGED:
            return Place(family, at.y, near.sides, near.scale, at.field, near.sizes, _gaps(at, near.scale))
        if not size <= reach:
            return None
        y, reach = at.y + near.spread(step), CHORD_CONTRACTION * size
    return None


def advanced(node: Node, length: float) -> Place | None:
    """The solution this far along the tangent: a node only if it took Newton's method to find it."""
    ahead, reach = node.y + length * node.tangent, length / 2
    cheaply = None if node.family.is_small else settled(node, ahead, reach)
    return cheaply or corrected(node.family, ahead, node.sides, node.tangent, reach)


def as_node(place: Place, heading: np.ndarray) -> Node | None:
    if isinstance(place, Node):
        return place
    return corrected(place.family, place.y, place.sides, heading, ROUNDING)


def oriented(family: Family, y: np.ndarray, sides: np.ndarray) -> Node | None:
    """The node at a solution, with a tangent; None unless just one curve passes through it."""
    heading = family.scale(y) * irregular(len(y))
    if (node := node_at(family, y, sides, heading)) is None or not node.is_regular:
        return None
    tangent = node.null_direction()
    return node.heading(tangent if tangent[-1] >= 0 else -tangent)

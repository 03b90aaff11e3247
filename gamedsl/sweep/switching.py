"""Points on the curves that leave a branch point, a change of active set, or a corner."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamedsl.sweep.curves import FREE, LOWER, SLACK, UPPER, Node, Place, advanced, corrected, oriented
from gamedsl.sweep.events import Happening

OFFSETS = (1.37e-3, 1.37e-5, 1.37e-7)  # the next is tried where another event is nearer than that
ACROSS = (1.37e-2, 1.37e-4)
MOST_SUBSETS = 5  # of this many unknowns that change sides together, every subset is tried
MOST_DIRECTIONS = 24


class Lead(NamedTuple):
    """A solution on a curve that may be new. With an `origin`, the curve begins there and is followed only away."""

    place: Place
    origin: Node | None = None
    allowed: float = 0.0  # the longest step that was safe on the way to the origin


def stepped_off(node: Node) -> Iterator[Lead]:
    """A feasible point close by on either side, where there is one."""
    for away in (node, node.heading(-node.tangent)):
        nearby = (advanced(away, offset) for offset in OFFSETS)
        if found := next((near for near in nearby if near and near.feasible), None):
            yield Lead(found, away)


def leaving(happening: Happening) -> Iterator[Lead]:
    if happening.changing is not None:
        yield from _with_other_sides(happening.node, happening.changing)
    if happening.directions is not None:
        yield from map(Lead, _across(happening.node, happening.directions))


def _with_other_sides(node: Node, changing: np.ndarray) -> Iterator[Lead]:
    count = len(changing)
    sizes = range(count, 0, -1) if count <= MOST_SUBSETS else (count, 1, count - 1)
    subsets = (subset for size in sizes for subset in itertools.combinations(changing, size))
    for subset in itertools.islice(subsets, 2**MOST_SUBSETS):
        sides = node.sides.copy()
        for side, unknown in subset:
            sides[unknown] = FREE if sides[unknown] != FREE else (LOWER, UPPER)[side]
        if turned := oriented(node.family, node.y, sides):
            # Where a margin stays 0, the sides must be read afresh.
            yield from (lead if lead.place.margins.min() > SLACK else Lead(lead.place) for lead in stepped_off(turned))


def _across(node: Node, null_space: np.ndarray) -> Iterator[Node]:
    """Other curves meet the planes that run beside this one. Symmetric games have them along the unknowns' axes."""
    along = node.scaled(node.tangent)
    projector = null_space.T @ null_space - np.outer(along, along)
    normals = projector[np.argsort(-np.diag(projector))[: 1 if len(null_space) == 2 else MOST_DIRECTIONS]]
    if len(null_space) > 2:
        mixed = np.random.default_rng(0).standard_normal((min(4 * len(null_space), MOST_DIRECTIONS), len(along)))
        normals = np.vstack([normals[np.linalg.norm(normals, axis=1) > 1e-3], mixed @ projector])
    for normal in (*normals, *-normals):
        direction = node.spread(normal / np.linalg.norm(normal))
        for offset in ACROSS:
            near = corrected(node.family, node.y + offset * direction, node.sides, direction, 50 * offset, True)
            if near and near.feasible:
                yield near
                break


def past_corner(node: Node) -> Node | None:
    """Where the field has a kink, the curve goes on at an angle."""
    ahead = node.y + OFFSETS[1] * node.tangent
    near = corrected(node.family, ahead, node.sides, node.tangent, OFFSETS[0], patient=True)
    return near if near and near.feasible else None

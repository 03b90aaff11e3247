"""The stretches of curve between continuation's points, as cubics: to interpolate on, and to recognise again."""

from dataclasses import dataclass

import numpy as np

from gamedsl.sweep.curves import Node

PARALLEL = 0.999
BOXED = 24  # the last entries of y, t among them, by which arcs are looked up
PARTS = np.linspace(0, 1, 33)


@dataclass(frozen=True, eq=False)
class Arc:
    """The cubic through two neighbouring points with their tangents. Its error falls with length⁴."""

    coefficients: np.ndarray  # of 1, s, s² and s³, for s from 0 to 1

    @classmethod
    def between(cls, start: Node, end: Node) -> "Arc":
        chord = end.y - start.y
        first, last = (node.tangent * node.length(chord) for node in (start, end))
        return cls(np.stack([start.y, first, 3 * chord - 2 * first - last, first + last - 2 * chord]))

    def at(self, s: float | np.ndarray) -> np.ndarray:
        return np.power.outer(s, np.arange(4.0)) @ self.coefficients

    def direction(self, s: float) -> np.ndarray:
        return np.array([0, 1, 2 * s, 3 * s * s]) @ self.coefficients

    def passes(self, y: np.ndarray, scale: np.ndarray) -> float | None:
        """Where the arc passes through y, to within its own error."""
        offsets = (self.coefficients - np.outer([1, 0, 0, 0], y)) / scale
        scaled, chord = Arc(offsets), offsets[1:].sum(axis=0)
        squared, s = chord @ chord, 0.5
        if offsets[0] @ offsets[0] > 1.1 * squared:
            return None
        for _ in range(3):
            s = min(1.0, max(0.0, s - scaled.at(s) @ chord / (scaled.direction(s) @ chord)))
        return s if np.sum(scaled.at(s) ** 2) < 1e-6 * squared else None


class Arcs:
    """All that have been followed."""

    def __init__(self) -> None:
        self._arcs: list[Arc] = []
        self._sides: list[np.ndarray] = []
        self._boxes = np.zeros((2, BOXED, 64))  # the lower and upper ends around each

    def add(self, start: Node, end: Node) -> None:
        if not (length := end.length(end.y - start.y)):
            return
        if (count := len(self._arcs)) == self._boxes.shape[-1]:
            self._boxes = np.tile(self._boxes, 2)
        self._arcs.append(arc := Arc.between(start, end))
        self._sides.append(start.sides)
        y, room = arc.at(PARTS[::8])[:, -BOXED:], 0.02 * length * end.scale[-BOXED:]
        self._boxes[:, -len(room) :, count] = y.min(axis=0) - room, y.max(axis=0) + room

    def cover(self, y: np.ndarray, scale: np.ndarray, along: Node | None = None) -> bool:
        """Whether y lies on one of them; with `along`, on one that has that node's sides and direction."""
        lower, upper = self._boxes[:, -len(y) :, : len(self._arcs)]
        for number in np.flatnonzero(((lower <= y[-BOXED:, None]) & (y[-BOXED:, None] <= upper)).all(axis=0)):
            if along and not np.array_equal(along.sides, self._sides[number]):
                continue
            arc = self._arcs[number]
            s = arc.passes(y, scale)
            if s is not None and (not along or abs(along.cosine(arc.direction(s))) > PARALLEL):
                return True
        return False

    def crossings(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where they pass the given sorted values of t: the number of the value, and roughly the solution."""
        numbers = [np.zeros(0, int)]
        points: list[np.ndarray] = []
        for arc in self._arcs:
            t = arc.at(PARTS)[:, -1]
            first, last = np.searchsorted(values, t.min()), np.searchsorted(values, t.max(), "right")
            number, part = np.nonzero(np.diff(t > values[first:last, None], axis=1))
            share = (values[first + number] - t[part]) / (t[part + 1] - t[part])
            numbers.append(first + number)
            points.extend(arc.at(PARTS[part] + share * PARTS[1])[:, :-1])
        return np.concatenate(numbers), np.array(points)

"""Parts of one step along a curve, which are halved and halved again to find where something happens."""

from dataclasses import dataclass, replace

import numpy as np

from gamedsl.sweep.arcs import Arc
from gamedsl.sweep.curves import ROUNDING, Node, Place, corrected, node_at, settled

TRUSTED = 1e-3  # an arc this short lies on the curve up to rounding
TRUSTED_COSINE = np.cos(0.01)  # unless it bends by more than this
LOCATED = 1e-11


class Lost(Exception):
    """The two ends of a step lie on different curves."""


@dataclass(frozen=True, eq=False)
class Span:
    """A part of an arc. Short ones are only interpolated: near a branch point, correcting would spoil them."""

    start: Node
    end: Node
    arc: Arc
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, start: Node, end: Node) -> "Span":
        return cls(start, end, Arc.between(start, end))

    @property
    def length(self) -> float:
        return self.start.length(self.arc.at(1.0) - self.arc.at(0.0)) * (self.high - self.low)

    @property
    def is_exact(self) -> bool:
        is_straight = self.start.cosine(self.end.tangent) > TRUSTED_COSINE
        return self.high - self.low < 1 or self.length <= (TRUSTED if is_straight else ROUNDING)

    def inside(self, share: float) -> Node:
        start, s = self.start, self.low + share * (self.high - self.low)
        y, direction = self.arc.at(s), self.arc.direction(s)
        if self.is_exact:
            node = node_at(start.family, y, start.sides, direction)
            node = node and node.heading(direction)
        else:
            node = corrected(start.family, y, start.sides, direction / start.length(direction), self.length / 20)
        if node is None or node.cosine(direction) < 0.99:
            raise Lost
        return node

    def split(self, share: float, middle: Node) -> tuple["Span", "Span"]:
        if not self.is_exact:
            return Span.of(self.start, middle), Span.of(middle, self.end)
        s = self.low + share * (self.high - self.low)
        return replace(self, end=middle, high=s), replace(self, start=middle, low=s)


@dataclass(frozen=True, eq=False)
class Secant:
    """A part of a step whose inner points are found with the matrix at its origin, so that they cost little."""

    origin: Node
    start: Place
    end: Place

    @property
    def length(self) -> float:
        return self.origin.length(self.end.y - self.start.y)

    def inside(self, share: float) -> Place:
        guess = self.start.y + share * (self.end.y - self.start.y)
        if (place := settled(self.origin, guess, self.length / 20 + ROUNDING)) is None:
            raise Lost
        return place

    def split(self, share: float, middle: Place) -> tuple["Secant", "Secant"]:
        return replace(self, end=middle), replace(self, start=middle)

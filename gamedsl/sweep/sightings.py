"""The events seen so far. One event is seen from every curve that passes through it, each time with its own error."""

import bisect
from dataclasses import dataclass

import numpy as np

from gamedsl.sweep.results import Kind

RANKS = {"bound": 0, "branch": 1, "fold": 2, "hopf": 3}  # where several coincide, the first names the event
SCATTER = 2e-6  # of t, within which rounding may place one branch point


@dataclass(frozen=True, eq=False)
class Sighting:
    """What is kept of a happening. Its matrices would fill the memory."""

    kind: Kind
    y: np.ndarray
    scale: np.ndarray
    changing: np.ndarray | None
    clarity: float

    def distance(self, y: np.ndarray) -> float:
        return float(np.abs((y - self.y) / self.scale).max())

    def coincides(self, other: "Sighting") -> bool:
        """Curves that touch at a branch point are nearly singular all around it, and rounding scatters it."""
        kinds, apart = {self.kind, other.kind}, abs(self.y[-1] - other.y[-1]) / self.scale[-1]
        if "branch" in kinds:
            return apart < SCATTER and self.distance(other.y) < 1e-2
        return apart < 1e-7 and self.distance(other.y) < (1e-7 if kinds == {"bound"} else 1e-4)


class Sightings(list[Sighting]):
    """In the order of t, so that a family's hundreds of events need not all be compared."""

    def add(self, sighting: Sighting) -> None:
        bisect.insort(self, sighting, key=_t)

    def like(self, sighting: Sighting) -> list[Sighting]:
        room = SCATTER * sighting.scale[-1]
        first, last = (bisect.bisect(self, _t(sighting) + offset, key=_t) for offset in (-room, room))
        return list(filter(sighting.coincides, self[first:last]))

    def distinct(self) -> "Sightings":
        """Each event once, as it was seen best."""
        kept = Sightings()
        for sighting in sorted(self, key=lambda seen: (RANKS[seen.kind], -seen.clarity)):
            if not kept.like(sighting):
                kept.add(sighting)
        return kept


def _t(sighting: Sighting) -> float:
    return sighting.y[-1]

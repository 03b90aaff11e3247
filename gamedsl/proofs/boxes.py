"""Batches of boxes: splitting them, gathering them into a few regions, and counting the work spent on them."""

import time
from dataclasses import dataclass

import numpy as np

from gamedsl.compiler.tape import Tape
from gamedsl.proofs.interval import Interval

# Work is counted in interval operations. Each call of NumPy costs as much as this many more rows.
OVERHEAD = 500
WORK_PER_SECOND = 30_000_000
LEAST_WORK = 2e6
BATCH = 400  # fewer boxes than this take no less time
MOST_BOXES = 400_000
MOST_REGIONS = 6
CUT = 0.49  # off centre, since round numbers are where roots and kinks like to be


@dataclass
class Budget:
    """Work, not time, decides where a proof stops, so that answers repeat. Only a time limit adds a deadline."""

    work: float
    deadline: float = np.inf

    @classmethod
    def of(cls, default: float, time_limit: float | None) -> "Budget":
        if time_limit is None:
            return cls(default)
        return cls(max(default, time_limit * WORK_PER_SECOND), time.monotonic() + time_limit)

    def concede(self) -> None:
        """When a proof looks hopeless. A little more work may still find a point, and a time limit asks for it."""
        if self.deadline == np.inf:
            self.work = min(self.work, LEAST_WORK)

    def spend(self, rows: int, *tapes: Tape, more: float = 0) -> bool:
        """Whether it can pay for running the tapes, and `more` operations, on so many rows."""
        price = (rows + OVERHEAD) * (sum(map(len, tapes)) + more)
        if price > self.work or rows > MOST_BOXES or time.monotonic() > self.deadline:
            return False
        self.work -= price
        return True


def stacked(*parts: Interval) -> Interval:
    return Interval(np.concatenate([part.lo for part in parts]), np.concatenate([part.hi for part in parts]))


def overlaps(a: Interval, b: Interval) -> np.ndarray:
    return np.all((a.lo <= b.hi) & (b.lo <= a.hi), axis=-1)


def split(boxes: Interval, urgency: np.ndarray) -> tuple[Interval, np.ndarray]:
    """Each box halved across its most urgent coordinate, repeatedly while the batch is small; and their parents."""
    lo, hi, parents = boxes.lo, boxes.hi, np.arange(len(urgency))
    while len(parents):
        rows, axes = np.arange(len(parents)), urgency.argmax(axis=1)
        cuts = np.clip(lo[rows, axes] * (1 - CUT) + hi[rows, axes] * CUT, lo[rows, axes], hi[rows, axes])
        lo, hi, urgency, parents = (np.concatenate([part, part]) for part in (lo, hi, urgency, parents))
        hi[rows, axes] = lo[rows + len(rows), axes] = cuts
        urgency[rows, axes] /= 2
        urgency[rows + len(rows), axes] /= 2
        if 2 * len(parents) > BATCH:
            break
    return Interval(lo, hi), parents


def clustered(boxes: Interval, scale: np.ndarray) -> Interval:
    """At most MOST_REGIONS boxes that cover these, parted at the widest gaps between them."""
    groups = [boxes] if boxes.shape[0] else []
    gaps = [_widest_gap(group, scale) for group in groups]
    while groups and len(groups) < MOST_REGIONS:
        widest = int(np.argmax([size for size, _ in gaps]))
        if gaps[widest][0] <= 1e-6:
            break
        group, (_, is_left) = groups.pop(widest), gaps.pop(widest)
        groups += [group[is_left], group[~is_left]]
        gaps += [_widest_gap(part, scale) for part in groups[-2:]]
    hulls = np.array([[group.lo.min(axis=0), group.hi.max(axis=0)] for group in groups]).reshape(-1, 2, len(scale))
    return Interval(hulls[:, 0], hulls[:, 1])


def _widest_gap(boxes: Interval, scale: np.ndarray) -> tuple[float, np.ndarray]:
    """The widest slab that no box meets, and which boxes lie before it."""
    starts, ends = np.sort(boxes.lo, axis=0), np.sort(boxes.hi, axis=0)
    gaps = np.vstack([starts[1:] - ends[:-1], np.zeros(len(scale))]) / scale
    place, axis = np.unravel_index(gaps.argmax(), gaps.shape)
    return float(gaps[place, axis]), boxes.hi[:, axis] <= ends[place, axis]

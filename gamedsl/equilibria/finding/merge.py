"""Which points are the same point, and which few can stand for a continuum."""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.solution import VERDICTS, Point

SAME = 1e-8
SHOWN = {"equilibrium": 5, "local": 2, "degenerate": 2, "stationary": 2}  # of the points on continua


def identity(system: System, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unknowns that tell points apart, and the lengths against which their differences count."""
    z = w[:, system.actions]
    lengths = reach(system, z)
    if not system.extras_identify:
        return z, lengths
    return np.hstack([z, w[:, system.extras]]), np.hstack([lengths, system.extra_lengths(w, lengths)])


def distinct(system: System, w: np.ndarray, blur: np.ndarray | None = None, known: int = 0) -> np.ndarray:
    """The rows that repeat no earlier one, to within each row's relative `blur`. The first `known` are all kept."""
    places, lengths = identity(system, w)
    # A length that is guessed for an entry at 0 may be far too long, so it counts only as far as rounding does.
    sizes = np.where(np.abs(places) > 1e-12, np.maximum(lengths, 1e-4 * lengths.max(axis=1, keepdims=True)), 1e-4)
    radii = np.maximum(SAME * sizes, 0.0 if blur is None else blur[:, None] * np.minimum(lengths, sizes * 1e4))
    waiting, kept = np.arange(known, len(w)), list(range(known))
    position = 0
    while len(waiting):
        if position == len(kept):
            kept.append(waiting[0])
            waiting = waiting[1:]
        row, position = kept[position], position + 1
        waiting = waiting[(np.abs(places[waiting] - places[row]) > radii[waiting] + radii[row]).any(axis=1)]
    return np.array(kept, int)


def spread_out(z: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` rows of moderate size, each as far as can be from those before it."""
    sizes = np.abs(z).max(axis=1)
    moderate = np.flatnonzero(sizes <= 10 * max(np.quantile(sizes, 0.3, method="lower"), min(1.0, sizes.max())))
    places = z[moderate] / np.maximum(np.ptp(z[moderate], axis=0), 1e-6 * sizes[moderate].max() + 1e-300)
    chosen = [int(np.argmin(np.linalg.norm(z[moderate], axis=1)))]
    gaps = np.full(len(moderate), np.inf)
    while len(chosen) < min(count, len(moderate)):
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        if gaps.max() == 0:
            break
        chosen.append(int(np.argmax(gaps)))
    return moderate[np.sort(chosen)]


def thinned(points: list[Point]) -> list[Point]:
    """The isolated points, and a few of the others for each verdict."""
    kept = [point for point in points if point.isolated]
    for verdict in VERDICTS:
        if sliding := [point for point in points if not point.isolated and point.verdict == verdict]:
            kept += [sliding[row] for row in spread_out(np.array([point.z for point in sliding]), SHOWN[verdict])]
    return kept

"""Where proofs look, and on what scale: round numbers that go well past every point found."""

import numpy as np

from gamedsl.model.game import Model
from gamedsl.proofs.growth import anchor
from gamedsl.proofs.interval import Interval

USUAL_REACH = 10.0
ROUND_NUMBERS = np.array([1, 2, 2.5, 5, 10])


def reach(model: Model, offsets: np.ndarray) -> np.ndarray:
    """For each entry of z, a round number above the size of all its action's entries in these rows."""
    distances = np.abs(offsets).max(axis=0, initial=0.0)
    for action in model.actions:
        distances[action.part] = 1.5 * distances[action.part].max()
    is_minute = (distances > 1e-12) & (distances < 1e-3)
    distances = np.where(is_minute, distances, np.maximum(distances, USUAL_REACH))
    decades = 10 ** np.floor(np.log10(distances))
    return ROUND_NUMBERS[np.searchsorted(ROUND_NUMBERS[:-1], distances / decades)] * decades


def scales(model: Model, points: np.ndarray) -> np.ndarray:
    """The sizes to which tolerances are relative. Bounds only ever lessen them: 1e12 may just mean "far"."""
    lower, upper = model.search_region()
    return np.minimum(reach(model, points), np.where(upper > lower, upper - lower, 1.0))


def region_around(model: Model, points: np.ndarray, radius: float = 1.0) -> Interval:
    lower, upper = model.search_region()
    start = anchor(lower, upper)
    far = radius * reach(model, points - start)
    return Interval(np.where(np.isinf(lower), start - far, lower), np.where(np.isinf(upper), start + far, upper))


def is_unrestricted(model: Model) -> bool:
    """Whether no `search` statement cuts off any feasible point."""
    return all(map(np.array_equal, model.search_region(), model.bounds()))

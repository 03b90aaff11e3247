"""Where runs start: the call's values first, then the file's, and otherwise random ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.errors import GameError
from gamedsl.language.check import Checked
from gamedsl.language.values import action_values
from gamedsl.model.evaluate import NUMPY, constant
from gamedsl.model.game import Action, Distribution, Model


def starting_actions(game: Checked, start: Any, starts: Mapping[str, Any] | int | None, seed: int) -> np.ndarray:
    """One row of z a start. `starts` is how many to draw, or action name → one row a start."""
    model = game.model
    if not isinstance(start, Mapping | None):
        raise GameError("a start is a dict from the names of actions to their values", remedy='Write start={"x": 1}.')
    given = action_values(game, start or {}, "--start")
    rows = action_values(game, starts, "starts", batched=True) if isinstance(starts, Mapping) else {}
    if twice := given.keys() & rows.keys():
        raise GameError(f"both `start` and `starts` give `{min(twice)}`", remedy="Keep one.")
    counts = {len(rows[one.name]) for one in model.actions if np.ndim(rows.get(one.name, 0)) > len(one.shape)}
    if len(counts) > 1 or 0 in counts:
        raise GameError(f"`starts` must give each action the same number of rows, and at least one: {sorted(counts)}")
    count = starts if isinstance(starts, int) else max(counts, default=1)
    if count * model.size > limits.START_ENTRIES:
        message = f"{count:,} starts of {model.size:,} unknowns are more than {limits.START_ENTRIES:,} numbers"
        raise GameError(message, remedy="Use fewer starts at a time.")
    # Asked for several, the file's one start would only repeat itself, unless a part of it is random.
    draws_all = isinstance(starts, int) and not any(isinstance(one.start, Distribution) for one in model.actions)
    for action in model.actions:
        if not (action.start is None or draws_all or isinstance(action.start, Distribution)):
            given.setdefault(action.name, constant(action.start, model.params))
    return random_starts(model, count, seed, given | rows)


def random_starts(model: Model, count: int, seed: int, given: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
    """Each action has its own random numbers, so a start depends neither on the count nor on what is given."""
    z = np.empty((count, model.size))
    for number, action in enumerate(model.actions):
        shape = (count, *action.shape)
        if given and action.name in given:
            values = np.broadcast_to(given[action.name], shape)
        else:
            values = _drawn(model, action, np.random.default_rng([seed, number]), shape)
        z[:, action.part] = values.reshape(count, -1)
    return z


def _drawn(model: Model, action: Action, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    lower, upper = (constant(bound, model.params) for bound in (action.lower, action.upper))
    if isinstance(law := action.start, Distribution):
        first, second = (constant(argument, model.params) for argument in law.arguments)
        if law.kind == "choice":
            values = np.floor(random.uniform(first, second + 1, shape))
        else:
            values = getattr(random, law.kind)(first, second, shape)
        return _normalised(np.abs(values)) if action.simplex else _reflected(values, lower, upper)
    if action.logits:
        logits = random.standard_normal(shape)
        return NUMPY["softmax"](logits) if action.simplex else lower + (upper - lower) * NUMPY["sigmoid"](logits)
    if action.simplex:
        return _normalised(random.standard_exponential(shape))
    bounded, (flat, bell) = np.isfinite(lower) & np.isfinite(upper), random.spawn(2)
    low, high = np.where(bounded, lower, 0), np.where(bounded, upper, 0)
    normal = bell.standard_normal(shape)
    inside = np.where(normal < lower, lower + np.abs(normal), np.where(normal > upper, upper - np.abs(normal), normal))
    return np.where(bounded, flat.uniform(low, high, shape), inside)


def _reflected(values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Mirrored into the set rather than clipped, since costs are often singular on its edge."""
    return np.clip(2 * np.clip(values, lower, upper) - values, lower, upper)


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.maximum(weights, np.finfo(float).tiny)
    return weights / weights.sum(axis=-1, keepdims=True)

"""Feasible actions at many scales: where searches for equilibria and for deviations begin."""

import numpy as np

from gamedsl.equilibria.conditions import Box, System
from gamedsl.model.evaluate import constant
from gamedsl.model.game import Distribution, Model
from gamedsl.model.terms import Term

LANDMARKS_PER_ARRAY = 16


def starts(system: System, count: int, rng: np.random.Generator, region: Box | None = None) -> np.ndarray:
    """Rows of z: the file's own start first, then draws, a quarter of them on faces and vertices."""
    model = system.model
    lower, upper = region or system.region
    z = _drawn(system, count, rng, lower, upper)
    kind = np.arange(count)[:, None] % 8
    on_face = (rng.random(z.shape) < np.where(kind == 7, 1.0, 0.5)) & (kind % 4 == 3)
    end = np.where(rng.random(z.shape) < 0.5, lower, upper)
    z = np.where(on_face & np.isfinite(end), end, z)
    for sets in model.simplices:
        pure = rng.integers(sets.shape[1], size=(count, len(sets), 1)) == np.arange(sets.shape[1])
        z[:, sets] = np.where(kind[:, :, None] == 7, pure, z[:, sets])
    if count >= 16:
        z[15] = np.clip(0.0, lower, upper)
    hinted = np.flatnonzero(kind[:, 0] == 0)
    for action in model.actions:
        if action.start is not None:
            z[hinted, action.part] = _hinted(model, action.start, len(hinted), rng)
    z[:1] = first_start(model, (lower, upper))
    return feasible(model, z, (lower, upper))


def first_start(model: Model, region: Box) -> np.ndarray:
    """The file's own start, or else a plain point inside the bounds."""
    lower, upper = region
    with np.errstate(invalid="ignore"):
        z = np.where(np.isfinite(upper - lower), (lower + upper) / 2, np.clip(1.0, lower + 1, upper - 1))
    for action in model.actions:
        if action.start is not None:
            z[action.part] = _hinted(model, action.start, 1, np.random.default_rng(0))[0]
    return feasible(model, z[None], region)[0]


def starts_near(system: System, known: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of z around and between known points, and with their entries mixed."""
    first, second = (known[rng.integers(len(known), size=count)] for _ in range(2))
    usual, apart, kind = np.median(reach(system, known), axis=0), known.std(axis=0), rng.random((count, 1))
    spread = np.where((kind < 0.5) & (apart > 1e-9 * usual), apart, 0.5 * usual)
    noise = spread * rng.standard_normal(first.shape) * 10 ** rng.uniform(np.where(kind > 0.8, -6, -1), 0.7)
    z = np.where(rng.random(first.shape) < 0.5, first, second) + noise
    return feasible(system.model, z, system.region)


def _drawn(system: System, count: int, rng: np.random.Generator, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    shape, kind = (count, len(lower)), rng.random((count, 1))
    usual, any_scale = rng.uniform(-0.7, 1.7, (count, 1)), rng.uniform(-7, 9, (count, 1))
    own_scales = system.by_action.spread(rng.uniform(-7, 9, (count, system.by_action.count)))
    scale = 10 ** np.select([kind < 0.5, kind < 0.7, kind < 0.78], [usual, any_scale, own_scales], usual - 1)
    marks = landmarks(system)
    # The game's own numbers suggest both scales and places.
    scale = np.where((kind >= 0.78) & (kind < 0.88), np.abs(rng.choice(marks, (count, 1))), scale)
    by_action = system.by_action.spread(rng.choice(marks, (count, system.by_action.count)))
    centre = np.where(kind >= 0.88, by_action, np.clip(0.0, lower, upper))
    z = centre + scale * rng.standard_normal(shape)
    z = np.where(z < lower, 2 * lower - z, np.where(z > upper, 2 * upper - z, z))
    width = upper - lower
    uniform = np.isfinite(width) & ((z < lower) | (z > upper) | (rng.random((count, 1)) < 0.75))
    return np.where(uniform, lower + np.nan_to_num(width, posinf=0) * rng.random(shape), z)


def landmarks(system: System) -> np.ndarray:
    """The numbers that the game mentions, with both signs."""
    arrays = [np.ravel(values)[:LANDMARKS_PER_ARRAY] for values in system.model.params.values()]
    arrays += [constant(term).ravel()[:LANDMARKS_PER_ARRAY] for term in system.terms if term.op in ("number", "data")]
    sizes = np.unique(np.abs(np.concatenate([[1.0], *arrays])))
    sizes = sizes[(sizes > 1e-12) & (sizes < 1e14)]
    return np.concatenate([sizes, -sizes])


def _hinted(model: Model, start: Distribution | Term, count: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(start, Distribution):
        first, second = (constant(argument, model.params).ravel() for argument in start.arguments)
        shape = (count, len(first))
        return (
            rng.normal(first, second, shape) if start.kind == "normal" else first + (second - first) * rng.random(shape)
        )
    centre = constant(start, model.params).ravel()
    jitter = 0.3 * (np.arange(count) > 0)[:, None] * rng.standard_normal((count, len(centre)))
    return centre + jitter * np.where(centre == 0, 1.0, np.abs(centre))


def feasible(model: Model, z: np.ndarray, box: Box) -> np.ndarray:
    """The rows inside the box, with each simplex rescaled to sum to 1."""
    z = np.clip(z, *box)
    for sets in model.simplices:
        shares = z[:, sets] + (z[:, sets].sum(axis=-1, keepdims=True) == 0)
        z[:, sets] = shares / shares.sum(axis=-1, keepdims=True)
    return z


def usual_sizes(system: System, z: np.ndarray) -> np.ndarray:
    """For each entry, the median size of its action over the rows in which that is not 0; or 0."""
    columns = system.by_action.mean(np.abs(z)).T
    medians = [np.median(sizes) if len(sizes := column[column > 1e-12]) else 0.0 for column in columns]
    return system.by_action.spread(np.array(medians))


def reach(system: System, z: np.ndarray) -> np.ndarray:
    """For each entry of each row, the length of a move that is neither tiny nor huge."""
    width = (system.box[1] - system.box[0])[system.actions]
    sizes = np.where(np.abs(z) > 1e-12, np.abs(z), 0.0)
    peers, largest = system.by_action.spread(system.by_action.mean(sizes)), sizes.max(axis=1, keepdims=True)
    usual = system.usual_sizes
    guessed = np.where(usual > 0, usual, np.where(largest > 0, largest, usual.max() or 1.0))
    lengths = np.where(peers > 0, np.maximum(sizes, peers), guessed)
    return np.where(system.simplex_of < system.simplex_count, 1.0, np.minimum(lengths, np.where(width > 0, width, 1.0)))

"""What `--vary` names, and the grid of values that it spans."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.errors import GameError, listing, shortened, suggestion
from gamedsl.language.check import Checked
from gamedsl.language.context import described
from gamedsl.language.parse import parse_expression
from gamedsl.language.values import numbers
from gamedsl.model.evaluate import NUMPY, Array, Backend
from gamedsl.model.game import Model, entry_labels

DEFAULT_POINTS = 21
USAGE = "Write `--vary c=0..1` or `--vary n=2,3,5`; in Python, `c=(0, 1)` or `n=[2, 3, 5]`."


@dataclass(frozen=True, eq=False)
class Axis:
    label: str  # as the user would write it: `c`, `limit[1]`
    name: str
    at: tuple[int, ...]  # the entry, counted from 0; empty for a scalar
    values: np.ndarray
    continuous: bool  # a range, rather than a list or a size


@dataclass(frozen=True, eq=False)
class Grid:
    """Every combination of the axes' values. Cells are numbered with the last axis running fastest."""

    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def labels(self) -> list[str]:
        return [axis.label for axis in self.axes]

    @property
    def key(self) -> tuple:
        """What a compiled program knows of the grid."""
        return tuple((axis.name, axis.at) for axis in self.axes)

    def values(self, cells: Any) -> np.ndarray:
        """For each cell, one value an axis."""
        places = np.unravel_index(cells, self.shape)
        return np.stack([axis.values[at] for axis, at in zip(self.axes, places, strict=True)], axis=-1)

    def named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.labels, values.tolist(), strict=True))

    def text(self, values: np.ndarray) -> str:
        return ", ".join(f"{label} = {value:.6g}" for label, value in self.named(values).items())

    def moved(self, model: Model) -> set[str]:
        """The varied params, and those that follow them."""
        names = {axis.name for axis in self.axes}
        for name, definition in model.definitions.items():
            if definition.names("param") & names:
                names.add(name)
        return names

    def reshapes(self, model: Model) -> bool:
        """Whether each cell is a game of its own: a size changes, or an array follows the other axis."""
        if any(axis.name in model.structural for axis in self.axes):
            return True
        pairs = itertools.permutations(self.axes, 2)
        return any(b.at and b.name != a.name and b.name in Grid((a,)).moved(model) for a, b in pairs)

    def require_entries(self, params: Mapping[str, Array]) -> None:
        for axis in self.axes:
            if axis.at and any(np.greater_equal(axis.at, params[axis.name].shape)):
                raise GameError(f"there is no `{axis.label}`: `{axis.name}` is {described(params[axis.name].shape)}")

    def changes(self, params: Mapping[str, Array], values: Array, backend: Backend = NUMPY) -> dict[str, Array]:
        """The whole params that one value an axis changes."""
        changed: dict[str, Array] = {}
        for number, axis in enumerate(self.axes):
            value = values[number]
            if axis.at:
                chosen = np.zeros(params[axis.name].shape, bool)
                chosen[axis.at] = True
                value = backend.xp.where(chosen, value, (dict(params) | changed)[axis.name])
            changed[axis.name] = value
        return changed


def read_grid(game: Checked, vary: Mapping[str, Any], points: int | None, options: tuple[str, ...] = ()) -> Grid:
    """`options` are names that may be varied beside the params, such as a rule's rate."""
    if not 1 <= len(vary) <= 2:
        raise GameError(f"one or two things can be varied, not {len(vary)}", remedy=USAGE)
    if points is not None and (isinstance(points, bool) or not isinstance(points, Integral) or points < 2):
        raise GameError(f"`points` must be a whole number of at least 2, not {shortened(repr(points))}")
    _require_few(points or 0)
    grid = Grid(tuple(_axis(game, str(label), given, points, options) for label, given in vary.items()))
    if len(set(grid.key)) < len(grid.key):
        raise GameError(f"`{grid.labels[0]}` is varied twice")
    _require_few(grid.size)
    return grid


def _require_few(samples: int) -> None:
    if samples > limits.SWEEP_SAMPLES:
        message = f"{samples:,} samples are more than the limit of {limits.SWEEP_SAMPLES:,}"
        raise GameError(message, remedy="Use fewer `--points`.")


def _axis(game: Checked, label: str, given: Any, points: int | None, options: tuple[str, ...]) -> Axis:
    name, at = (label, ()) if label in options else _target(game, label, options)
    label = name + (f"[{', '.join(str(k + 1) for k in at)}]" if at else "")
    values, is_range = _values(game, given, f"--vary {label}")
    if not is_range:
        return Axis(label, name, at, values, continuous=False)
    low, high = values
    if not low < high:
        raise GameError(f"the range {low:g}..{high:g} of `{label}` is empty", remedy="Write the lower end first.")
    if name in game.model.structural and name not in options and low.is_integer() and high.is_integer():
        _require_few(count := min(points or int(high - low + 1), int(high - low + 1)))
        return Axis(label, name, at, np.unique(np.linspace(low, high, count).round()), continuous=False)
    return Axis(label, name, at, _spaced(low, high, points or DEFAULT_POINTS), continuous=True)


def _spaced(low: float, high: float, count: int) -> np.ndarray:
    """Evenly spaced values, with 0.3 in place of 0.30000000000000004."""
    values = np.linspace(low, high, count)
    digits = 14 - math.floor(math.log10(max(abs(low), abs(high))))
    if 0 <= digits <= 22 and high - low > count * 10.0 ** (3 - digits):
        values[1:-1] = values[1:-1].round(digits) + 0.0
    return values


def _target(game: Checked, label: str, options: tuple[str, ...]) -> tuple[str, tuple[int, ...]]:
    """The param, and the entry of it, that a label such as `limit[1]` names."""
    node, params = parse_expression(label, "--vary"), game.model.params
    head, *positions = node.children if node.kind == "subscript" else (node,)
    if head.kind != "NAME":
        raise node.error("only a param, or one entry of a param, can be varied", USAGE)
    if (name := head.text) not in params:
        known = [*params, *options]
        remedy = f"These can be varied: {listing(known)}." if known else "Declare one, such as `param c = 1`."
        raise GameError(f"the game has no param `{name}`", remedy=suggestion(name, known, remedy))
    shape = params[name].shape
    at = [numbers(game, position.place.text, "--vary") for position in positions]
    if len(at) != len(shape) or any(k.ndim or k % 1 or not 1 <= k <= n for k, n in zip(at, shape, strict=True)):
        example = entry_labels(name, (1,) * len(shape))[0]
        raise node.error(f"`{name}` is {described(shape)}", f"Vary one number at a time, such as `{example}`.")
    return name, tuple(int(k) - 1 for k in at)


def _values(game: Checked, given: Any, label: str) -> tuple[np.ndarray, bool]:
    """The values of a list, or the ends of a range, and whether it is a range."""
    is_range = isinstance(given, tuple)
    if isinstance(given, str):
        items = parse_expression(f"[{given}]", label)
        if is_range := len(items.children) == 1 and items.children[0].kind == "range":
            given = [numbers(game, end.place.text, label) for end in items.children[0].children]
            given = given if not any(end.ndim for end in given) else []
        else:
            given = np.squeeze(numbers(game, f"[{given}]", label))
    values = np.atleast_1d(numbers(game, given, f"`{label}`"))
    if values.ndim != 1 or not len(values) or (is_range and len(values) != 2):
        raise GameError(f"`{label}` needs a range with two ends, or a list of numbers", remedy=USAGE)
    if not ((values == 0) | ((np.abs(values) > 1e-100) & (np.abs(values) < 1e100))).all():
        raise GameError(f"the values of `{label}` must be finite, and 0 or between 1e-100 and 1e100 in size")
    return values, is_range

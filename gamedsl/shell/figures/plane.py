"""The plane in which points and paths are drawn, and what lies behind them: the field and the best replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gamedsl.errors import GameError
from gamedsl.language.definitions import numbers_from
from gamedsl.model.game import Model
from gamedsl.shell import probes
from gamedsl.shell.figures import canvas

REPLY_GRID, FIELD_GRID = 201, 41
MARGIN = 0.18
FAR = np.geomspace(0.01, 1000, 60)  # beyond the window, in its widths, where a best reply may lie instead
MOST_TAGS = 20
SMALL_BOX = 20  # bounds up to this many windows wide are shown whole
MOST_DECOMPOSED = 2_000_000  # numbers from which principal components are found
Window = np.ndarray  # [[left, right], [bottom, top]]


@dataclass(frozen=True, eq=False)
class Plane:
    """Two coordinates for the actions. They are `exact` if the game has just two degrees of freedom."""

    model: Model
    labels: tuple[str, str]
    basis: np.ndarray  # (2, size)
    entries: np.ndarray | None = None  # of z, if exact

    @classmethod
    def of(cls, model: Model, z: np.ndarray) -> "Plane":
        """The game's own plane, or else the one in which the rows of z spread most."""
        implied = [simplex[:, -1] for simplex in model.simplices]
        free = np.setdiff1d(np.arange(model.size), np.concatenate([[], *implied]))
        if len(free) == 2:
            names = model.labels()
            return cls(model, (names[free[0]], names[free[1]]), np.eye(model.size)[free], free)
        z = z[np.all(np.abs(z) < canvas.DRAWABLE, axis=1)]
        z = z[:: 1 + z.size // MOST_DECOMPOSED]
        axes = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)[2][:2] if len(z) else np.zeros((0, model.size))
        labels = ("first principal component of the actions", "second principal component")
        return cls(model, labels, np.pad(axes, ((0, 2 - len(axes)), (0, 0))))

    @property
    def is_exact(self) -> bool:
        return self.entries is not None

    @property
    def has_backdrop(self) -> bool:
        """Whether every place in the window is a feasible point."""
        return self.is_exact and all(simplex.shape[1] <= 2 for simplex in self.model.simplices)

    def project(self, z: np.ndarray) -> np.ndarray:
        """The two coordinates, along the first axis."""
        return np.moveaxis(z @ self.basis.T if self.entries is None else z[..., self.entries], -1, 0)

    def lift(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A row of z for each x and y, with x changing fastest."""
        z = np.stack([part.ravel() for part in np.meshgrid(x, y)], axis=1) @ self.basis
        for simplex in self.model.simplices:
            z[:, simplex[:, -1]] = 1 - z[:, simplex[:, :-1]].sum(axis=-1)
        return z

    @property
    def bounds(self) -> Window:
        return self.project(np.array(self.model.bounds())) if self.is_exact else np.tile([-np.inf, np.inf], (2, 1))

    def window(self, z: np.ndarray, given: Any = None, margin: float = MARGIN) -> Window:
        """A view that holds the rows of z with room to spare, within the bounds."""
        if given is not None:
            return self._within_bounds(_given_window(given))
        places = self.project(z)
        places = places[:, np.all(np.abs(places) < canvas.DRAWABLE, axis=0)]
        window = self._within_bounds(_around(places if places.size else self._within_bounds(np.zeros((2, 1))), margin))
        is_small_box = np.ptp(self.bounds, axis=1) <= SMALL_BOX * np.ptp(window, axis=1)
        window = np.where(is_small_box[:, None], self.bounds, window)
        is_flat = np.ptp(window, axis=1) == 0
        return window + np.outer(is_flat, [-0.5, 0.5])

    def _within_bounds(self, places: np.ndarray) -> np.ndarray:
        return np.clip(places, self.bounds[:, :1], self.bounds[:, 1:])

    def frame(self, axes: Axes, window: Window) -> None:
        """A little beyond the window, so that what lies on a bound can be seen."""
        limits = window + 0.025 * np.outer(np.ptp(window, axis=1), [-1, 1])
        axes.set(xlim=limits[0], ylim=limits[1], xlabel=self.labels[0], ylabel=self.labels[1])

    def mark(self, axes: Axes, points: Sequence[Any], numbered: bool = True) -> None:
        for number, point in enumerate(points, 1):
            axes.plot(*self.project(point.z), **canvas.verdict_style(self.model, point))
            if numbered and 1 < len(points) <= MOST_TAGS:
                canvas.tag(axes, str(number), *self.project(point.z))

    def streams(self, axes: Axes, window: Window, learner: Any, setting: Any, label: str) -> None:
        """Left out where the motion also depends on multipliers or on slopes, which the plane does not show."""
        if not (self.has_backdrop and learner) or learner.rows or (learner.name == "file" and learner.rule.memory):
            return
        x, y = window[:, :1] + np.outer(np.ptp(window, axis=1), np.linspace(0.001, 0.999, FIELD_GRID))
        field = np.ma.masked_invalid(
            self.project(probes.motion(learner, setting, self.lift(x, y))).reshape(2, len(y), len(x))
        )
        field /= np.ma.masked_equal(np.abs(field).max(axis=0), 0)
        axes.streamplot(
            x, y, field[0], field[1], color=canvas.GREY, linewidth=0.6, arrowsize=0.7, density=1.1, zorder=1
        )
        axes.plot([], [], color=canvas.GREY, linewidth=0.8, label=label)

    def replies(self, axes: Axes, window: Window) -> None:
        """Each player's best reply to the other, and more faintly all places where its own slope is 0."""
        if self.entries is None or not self.has_backdrop or len(set(self.model.owners[self.entries])) < 2:
            return
        for axis, player in enumerate(self.model.owners[self.entries]):
            inside, other = np.linspace(window[:, 0], window[:, 1], REPLY_GRID).T[[axis, 1 - axis]]
            outside = np.ravel(window[axis, :, None] + np.outer([-1, 1], FAR) * np.ptp(window[axis]))
            own = np.union1d(inside, np.clip(outside, *self.bounds[axis]))
            z = self.lift(*((other, own) if axis else (own, other)))
            costs = probes.costs(self.model, z, z)[:, player]
            costs = costs.reshape(len(own), -1).T if axis else costs.reshape(-1, len(own))
            name, colour = self.model.player_name(player), canvas.COLOURS[axis]
            curve = _reply_curve(own, other, costs, window[axis])
            if np.isfinite(curve[0]).any():
                axes.plot(
                    *curve[:: 1 - 2 * axis], **canvas.line_style(axis), lw=2, label=f"best reply of {name}", zorder=3
                )
            slopes = np.ma.masked_invalid(np.gradient(costs[:, np.isin(own, inside)], axis=1))
            if slopes.count() and slopes.min() < 0 < slopes.max() and _has_other_zeros(slopes, curve[0]):
                grid = (other, inside, slopes.T) if axis else (inside, other, slopes)
                dashes = [canvas.DASHES[axis]]
                axes.contour(*grid, [0], colors=colour, linewidths=0.7, linestyles=dashes, zorder=2)
                axes.plot([], [], **canvas.line_style(axis), linewidth=0.7, label=f"zero own slope of {name}")


def _given_window(given: Any) -> Window:
    ends = numbers_from(given, "`window`")
    if ends.shape not in ((2,), (2, 2)) or not (np.isfinite(ends).all() and np.all(np.diff(ends) > 0)):
        raise GameError("`window` must be [[left, right], [bottom, top]], each with its lower end first")
    return np.broadcast_to(ends, (2, 2))


def _around(places: np.ndarray, margin: float) -> Window:
    """Where the places do not spread, their size sets the room; at zero, the other coordinate does."""
    low, high, size = places.min(axis=1), places.max(axis=1), np.abs(places).max(axis=1)
    size = np.where(size > 1e-9, size, 0.0)
    spread = np.where(high - low > 1e-6 * np.maximum(size, 1e-6), high - low, 0.0)
    borrowed = spread.max() / 2 or size.max() or 1.0
    room = np.select([spread > 0, size > 0], [margin * spread, 1.2 * size], borrowed)
    return np.stack([low - room, high + room], axis=1)


def _minimisers(own: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each row, the best of the samples, moved to the vertex of the parabola through its neighbours."""
    costs = np.where(np.isnan(costs), np.inf, costs)
    best = costs.argmin(axis=1)
    left, middle, right = (costs[np.arange(len(costs)), np.clip(best + k, 0, len(own) - 1)] for k in (-1, 0, 1))
    shift = np.nan_to_num((left - right) / (2 * (left - 2 * middle + right)), posinf=0, neginf=0)
    found = np.interp(best + shift * ((best > 0) & (best < len(own) - 1)), np.arange(len(own)), own)
    return np.where(np.isfinite(middle), found, np.nan)


def _reply_curve(own: np.ndarray, other: np.ndarray, costs: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """It has gaps where it leaves the window, and where it jumps over a hump; a jump over level ground is a tie."""
    replies = _minimisers(own, costs)
    replies[(replies < ends[0]) | (replies > ends[1])] = np.nan
    gaps = []
    for row in np.flatnonzero(np.abs(np.diff(replies)) > 0.1 * np.ptp(ends)):
        before, between, after = np.interp(np.linspace(replies[row], replies[row + 1], 3), own, costs[row])
        if not between <= max(before, after) + probes.TOLERANCE * abs(between):
            gaps.append(row + 1)
    return np.insert(np.array([replies, other]), gaps, np.nan, axis=1)


def _has_other_zeros(slopes: np.ndarray, replies: np.ndarray) -> bool:
    """Whether the slope also vanishes away from the best replies, so that its curve would show something new."""
    turns = np.diff(np.sign(np.ma.filled(slopes, np.nan)), axis=1)
    return bool((turns < 0).any() or (turns == 2).sum() > np.isfinite(replies).sum() + 2)

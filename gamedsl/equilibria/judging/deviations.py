"""The search for profitable deviations, for all players at once: samples at every scale, then descent."""

from dataclasses import dataclass, fields, replace

import numpy as np

from gamedsl import progress
from gamedsl.equilibria.conditions import System, Varied, rows_of
from gamedsl.equilibria.finding.starts import feasible, reach, starts
from gamedsl.equilibria.judging.descent import Descent, Problems, Values
from gamedsl.equilibria.solution import Deviation

RADII = (1e-6, 1e-3, 3e-2)  # of the neighbourhoods that are searched on their own, relative to the actions
MODEST = 30.0
FARTHEST = 1e12
FEASIBLE = 1e-9
LOST = 1e-14  # of a cost: by how much it may vary although it is seen not to
SAMPLES = 384
RAY = 10
SAMPLE_WORK = 30_000_000
BATCH_NUMBERS = 400_000


@dataclass(frozen=True, eq=False)
class Replies:
    """For each point and each player, the best move found. A gain that rounding could explain counts as 0."""

    gain: np.ndarray
    own: np.ndarray
    unbounded: np.ndarray
    nearby: np.ndarray  # for each point and each of RADII, whether somebody gains within it

    def deviation(self, system: System, row: int, z: np.ndarray) -> Deviation | None:
        player = int(np.argmax(self.gain[row]))
        gain, unbounded = self.gain[row, player], bool(self.unbounded[row, player])
        return Deviation.of(system.model, player, z, self.own[row], gain, unbounded=unbounded) if gain > 0 else None


@np.errstate(all="ignore")
def best_replies(
    system: System,
    w: np.ndarray,
    varied: Varied | None = None,
    movable: np.ndarray | None = None,
    leads: np.ndarray | None = None,
    shares: np.ndarray | None = None,
) -> Replies:
    """Only the entries of z that are `movable` change.

    For each row, `leads` has a promising small move, and `shares` the part of the actions' reach that counts as near.
    """
    affordable = SAMPLE_WORK / (system.work + 20 * system.model.size) / np.sqrt(max(len(w), 1))
    samples = int(np.clip(affordable, 24, SAMPLES if len(w) <= 64 else SAMPLES // 3))
    width = max(1, BATCH_NUMBERS // (samples * (system.model.size + len(system.functions.faced_rows))))
    parts = []
    for first in range(0, max(len(w), 1), width):
        progress.report("searching for deviations", first, len(w))
        rows = np.arange(first, min(first + width, len(w)))
        search = _Search(
            system, w[rows], rows_of(varied, rows), movable, samples, None if shares is None else shares[rows]
        )
        parts.append(search.run(None if leads is None else leads[rows]))
    return Replies(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Replies)))


@np.errstate(all="ignore")
def resists_nudges(system: System, w: np.ndarray) -> np.ndarray:
    """A quick sieve: the rows where the costs are finite, and none of a few tiny moves gains."""
    search = _Search(system, w, {}, None, 2)
    search.seeds(None, near=8)
    return np.isfinite(search.base).all(axis=1) & ~search.nearby[:, 0]


class _Search:
    def __init__(
        self,
        system: System,
        w: np.ndarray,
        varied: Varied,
        movable: np.ndarray | None,
        samples: int,
        shares: np.ndarray | None = None,
    ) -> None:
        self.system, self.descent, self.players, self.samples = system, Descent(system), system.by_player, samples
        self.rng, self.z = np.random.default_rng(0), w[:, system.actions]
        lower, upper = (end[:, system.actions] for end in system.row_bounds(varied, len(w)))
        prices = np.nan_to_num(w[:, system.prices][:, system.functions.faced_rows])
        ones = np.ones((len(w), self.players.count))
        self.reach = reach(system, self.z)
        lengths = self.reach if shares is None else shares[:, None] * self.reach
        problems = Problems(self.z, varied, lower, upper, lengths, ones, np.ones_like(prices), prices)
        here = self.descent.evaluate(self.z, problems, 1.0)
        self.base, self.gaps = here.costs, here.gaps
        self.problems = self._measured(problems)
        self.rounding = 2e-14 * np.abs(self.base) + 1e-13 * self.problems.stakes + 3 * self._rounding()
        if movable is not None:
            lower, upper = np.where(movable, lower, self.z), np.where(movable, upper, self.z)
            self.problems = replace(self.problems, lower=lower, upper=upper)
        # The best move of modest length, and the best of all.
        self.gains, self.moves = np.zeros((2, *ones.shape)), np.array([self.z, self.z])
        self.nearby = np.zeros((len(w), len(RADII)), bool)

    def _repeated(self, problems: Problems, times: int) -> tuple[np.ndarray, Problems]:
        points = np.tile(np.arange(len(self.z)), times)
        return points, problems.take(points)

    def _noise(self, count: int) -> np.ndarray:
        """Every point gets the same draws, so that its verdict does not depend on the other points."""
        return np.repeat(self.rng.uniform(-1, 1, (count, self.z.shape[1])), len(self.z), axis=0)

    def _measured(self, problems: Problems) -> Problems:
        """With the amounts by which costs and constraints vary when everybody moves."""
        _, around = self._repeated(problems, 6)
        moved = self.descent.projected(around.z + 0.3 * around.lengths * self._noise(6), around)
        values = self.descent.evaluate(moved, replace(around, z=moved), 1.0)

        def variation(values: np.ndarray, base: np.ndarray, unseen: float) -> np.ndarray:
            changes = np.sort(np.nan_to_num(np.abs(values.reshape(6, *base.shape) - base), posinf=0.0), axis=0)
            typical = np.where(changes[3] > 0, changes[3], changes[-1])
            # A cost that explodes on one side says nothing there of its rounding here.
            typical = np.where(changes[1] > 1e-3 * np.abs(base), np.minimum(typical, 1e3 * changes[1]), typical)
            return np.where(typical > 0, 3 * typical, np.where(base != 0, unseen * np.abs(base), 1e-100))

        return replace(
            problems, stakes=variation(values.costs, self.base, LOST), spans=variation(values.gaps, self.gaps, 1.0)
        )

    def _rounding(self) -> np.ndarray:
        """The noise in each cost: what third differences leave of it along a very short ray (Moré and Wild 2011)."""
        _, problems = self._repeated(self.problems, RAY)
        direction = np.where(self.z + 1e-6 * self.problems.lengths < self.problems.upper, 1, -1) * self.problems.lengths
        ray = self.z + 3e-8 * np.arange(1, RAY + 1)[:, None, None] * direction * (1.5 + 0.5 * self._noise(1))
        costs = self.descent.evaluate(ray.reshape(problems.z.shape), problems, 1.0).costs
        differences = np.abs(np.diff(costs.reshape(RAY, *self.base.shape), 3, axis=0))
        return np.fmin(np.nan_to_num(differences.max(axis=0)), 1e-10 * self.problems.stakes)

    def run(self, leads: np.ndarray | None) -> Replies:
        own, radii = self.seeds(leads, near=max(2, self.samples // 32))
        points, problems = self._repeated(self.problems, len(radii))
        radius = np.repeat(radii, len(self.z))[:, None] * np.ones(self.players.count)
        count = len(radii)
        steps = 60 if self.samples > 24 else 30

        def watch(rows: np.ndarray, own: np.ndarray, values: Values) -> None:
            self._record(points[rows], own, values)

        if count and len(self.z):
            self.descent.minimise(own, problems, problems.z, radius, steps, watch)
        endless = self.descent.distances(self.moves[1], self.z, self.problems.lengths) > 1e-3 * FARTHEST
        endless = (endless & (self.gains[1] > 1e3 * self.gains[0])) | np.isinf(self.gains[1])
        modest = (self.gains[0] > 0) & (endless | (self.gains[0] > 0.999 * self.gains[1]))
        own = np.where(self.players.spread(modest), *self.moves)
        self.nearby[:, 1] |= self._falls_at_once(own, ~endless)
        return Replies(np.where(modest, self.gains[0], self.gains[1]), own, endless, self.nearby)

    def _falls_at_once(self, own: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Whether a cost falls from the very start of the way to its best reply, whatever the length of that way."""
        shares = 10.0 ** -np.arange(3, 11)[:, None, None]
        _, problems = self._repeated(self.problems, len(shares))
        values = self.descent.evaluate((self.z + shares * (own - self.z)).reshape(problems.z.shape), problems, 1.0)
        broken = self.descent.violations(values.gaps, problems.spans).reshape(-1, *self.base.shape)
        gains = self.base - values.costs.reshape(broken.shape)
        falls = (gains[0] > 1e3 * self.rounding) & (gains >= -self.rounding).all(axis=0)
        return (falls & counted & (self.gains[1] > 0) & (broken <= 1e-14).all(axis=0)).any(axis=1)

    def seeds(self, leads: np.ndarray | None, near: int) -> tuple[np.ndarray, np.ndarray]:
        """Where descents begin, and how far from the point each may go: the best sample of each of many groups."""
        edges = np.unique(np.geomspace(1, self.samples, 9 if self.samples > 24 else 3).astype(int))
        far = self._far_samples(self.samples)
        _, around = self._repeated(self.problems, near)
        groups = [around.z + radius * around.lengths * self._noise(near) for radius in RADII]
        if leads is not None:
            for group, radius in zip(groups, RADII, strict=True):
                group[: 2 * len(leads)] = np.vstack([self.z + radius * leads, self.z - radius * leads])
        sizes = [near] * len(RADII) + np.diff(edges, prepend=0).tolist()
        radii = np.array([*RADII, *[FARTHEST] * len(edges)])
        points, problems = self._repeated(self.problems, sum(sizes))
        furthest = np.repeat(np.repeat(radii, sizes), len(self.z))[:, None]
        own = self.descent.projected(np.vstack([*groups, far]), problems)
        own = self.descent.within(own, problems.z, problems.lengths, furthest)
        values = self.descent.evaluate(own, problems, 1.0)
        self._record(points, own, values)
        scores = values.costs + 10 * problems.stakes * self.descent.violations(values.gaps, problems.spans)
        cuts = np.cumsum(sizes)[:-1]
        scores = np.split(np.where(np.isnan(scores), np.inf, scores).reshape(sum(sizes), *self.base.shape), cuts)
        candidates = np.split(own.reshape(sum(sizes), *self.z.shape), cuts)
        best = [self.players.spread(score.argmin(axis=0))[None] for score in scores]
        return np.vstack([np.take_along_axis(*pair, 0)[0] for pair in zip(candidates, best, strict=True)]), radii

    def _far_samples(self, count: int) -> np.ndarray:
        """Anywhere at all, or around the point at some scale, or at what others play; by all entries or by a few."""
        system, rng, shape = self.system, self.rng, (count, 1, self.z.shape[1])
        lower, upper = self.problems.lower, self.problems.upper
        hull = (lower.min(axis=0, initial=np.inf), upper.max(axis=0, initial=-np.inf))
        anywhere = starts(system, count, rng, hull)[rng.permutation(count), None]
        scales = 10 ** (rng.uniform(-1, 1, (count, 1, 1)) * rng.choice([1, 1, 4], (count, 1, 1)))
        lengths = np.where(rng.random((count, 1, 1)) < 0.5, self.reach, self.problems.lengths)
        around = self.z + scales * lengths * rng.standard_normal(shape)
        copied = self.z[:, rng.integers(shape[2], size=(count, shape[2]))].swapaxes(0, 1)
        kind = rng.random((count, 1, 1))
        own = np.select([kind < 0.5, kind < 0.92, kind < 0.96], [anywhere, around, copied], -self.z)
        few = self.players.spread(1.5 / np.maximum(self.players.sizes, 1))
        own = np.where((rng.random(shape) < few) | (rng.random((count, 1, 1)) < 0.7), own, self.z)
        return feasible(system.model, np.clip(own, lower, upper).reshape(-1, shape[2]), hull)

    def _record(self, points: np.ndarray, own: np.ndarray, values: Values) -> None:
        problems, gains = self.problems, self.base[points] - values.costs
        rows = np.flatnonzero((gains > 0).any(axis=1))
        if not len(rows):
            return
        points, own, gains, gaps = points[rows], own[rows], gains[rows], values.gaps[rows]
        distances = self.descent.distances(own, self.z[points], problems.lengths[points])
        broken = self.descent.violations(gaps, problems.spans[points])
        noise = self.rounding[points] + self.problems.stakes[points] * (1e-11 * distances + 1e3 * broken)
        if gaps.size:
            # A constraint that is met only up to rounding is worth its price for each unit of that.
            leeway = np.abs(self.gaps[points]) + np.minimum(np.abs(gaps), FEASIBLE * problems.spans[points])
            noise += 2 * self.descent.facing.sum(
                np.abs(problems.prices[points]) * (leeway + 1e-12 * problems.spans[points])
            )
        gains = np.where((gains > noise) & (broken <= FEASIBLE), gains, 0.0)
        for column, radius in enumerate(RADII):
            self.nearby[points[((gains > 0) & (distances <= 1.001 * radius)).any(axis=1)], column] = True
        for kept, counted in enumerate((np.where(distances <= MODEST, gains, 0.0), gains)):
            row, player = np.nonzero(counted > self.gains[kept, points])
            if len(row):
                np.maximum.at(self.gains[kept], (points[row], player), counted[row, player])
                row, entry = np.nonzero(self.players.spread((counted == self.gains[kept, points]) & (counted > 0)))
                self.moves[kept, points[row], entry] = own[row, entry]

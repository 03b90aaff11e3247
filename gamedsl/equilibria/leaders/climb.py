"""The search for a leader's best commitment. It uses values alone, since the reaction can have kinks, jumps and gaps.

Samples at every scale come first. Then each round samples around the best move so far, partly along the lines to the
runners-up, which follow a ridge or an edge as in differential evolution (Storn and Price 1997).
"""

import itertools

import numpy as np

from gamedsl.equilibria.finding.large import ASSEMBLED_UNKNOWNS
from gamedsl.equilibria.finding.linearise import Linear
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.equilibria.finding.starts import landmarks, reach, starts
from gamedsl.equilibria.judging.stability import active_sets
from gamedsl.equilibria.leaders.anticipation import Anticipating
from gamedsl.equilibria.leaders.commitments import Commitments, Moves
from gamedsl.equilibria.leaders.pieces import descended, has_edges

RADII = (1e-5, 1e-3, 3e-2, 0.3)  # of the near samples, relative to the actions
ELITE = 6  # the best moves that are kept
FEWEST_SAMPLES, MOST_SAMPLES = 8, 96
NOISE = 3e-8  # of a leader's stake; the followers' answers are no more exact
ROUNDING = 1e-13  # of a cost
FINEST, FIRST_RADIUS, WIDEST = 1e-11, 0.5, 3.0  # of a round's steps, relative to the actions
FAR = 1e5  # a move so many times the actions, which gains so many times the stake, is taken to gain without end
SINGULAR = 1e-11
MOST_DESCENTS = 16
STOPS_SHORT = np.array([0.0, 1e-6, 1e-3])  # of a descent's length


class Climb:
    """Arrays have one row for each problem. `bends` holds for each a direction that deserves a try."""

    def __init__(self, problems: Commitments, bends: np.ndarray | None = None) -> None:
        self.problems, self.base, self.rng = problems, problems.base, np.random.default_rng(0)
        self.count, self.lengths = len(problems.z), problems.lengths
        # An action that happens to be tiny does not make an ordinary move a far one.
        self.sizes = np.maximum(self.lengths.max(axis=1), np.abs(landmarks(self.base)).min())
        budget = start_budget(self.base)
        affordable = 6 * budget if budget > 2 else FEWEST_SAMPLES
        self.samples = int(np.clip(affordable / np.sqrt(self.count), FEWEST_SAMPLES, MOST_SAMPLES))
        self.elite = Moves(np.repeat(problems.origin[:, None], ELITE, 1), np.repeat(problems.cost[:, None], ELITE, 1))
        self.radius, self.stake = np.full(self.count, FIRST_RADIUS), problems.stake
        self.falls = self._look_around(np.zeros_like(problems.z) if bends is None else bends)

    @property
    def best(self) -> Moves:
        return Moves(self.elite.w[:, 0], self.elite.cost[:, 0])

    @property
    def gain(self) -> np.ndarray:
        return self._gains(Moves(self.elite.w[:, :1], self.elite.cost[:, :1]), np.arange(self.count))[:, 0]

    @property
    def unbounded(self) -> np.ndarray:
        far = np.abs(self.best.w[:, self.base.actions]).max(axis=1) > FAR * self.sizes
        return far & (self.gain > FAR * self.stake)

    def _look_around(self, bends: np.ndarray) -> np.ndarray:
        """Whether an arbitrarily small move gains. Where the curvature is 0, that takes some room to show."""
        rows, z = np.arange(self.count), self.problems.z[:, None]
        moves = self._directions(self.count, max(self.samples // 16, 1))
        moves = np.concatenate([moves, bends[:, None]], axis=1) if bends.any() else moves
        steps = np.concatenate([sign * radius * moves for radius in RADII for sign in (1, -1)], axis=1)
        near = self._tried(z + steps * self.lengths[:, None], self.problems.origin, rows)
        costs = near.cost.reshape(self.count, len(RADII), -1)
        changes = np.nan_to_num(np.abs(costs[:, 2] - self.problems.cost[:, None]), posinf=0.0)
        self.stake = np.maximum(self.stake, changes.max(axis=1) / RADII[2])
        tiny, small, moderate, _ = (self._gains(near, rows).reshape(costs.shape).max(axis=2) > 0).T
        starts_to_fall = costs[:, 1].min(axis=1) < self.problems.cost - ROUNDING * self.stake
        self._keep(near, rows)
        return tiny | small | (moderate & starts_to_fall)

    def explore(self, known: np.ndarray) -> None:
        """Sample the whole set, and the rows of actions that are known to matter."""
        rows, z, shape = np.arange(self.count), self.problems.z[:, None], (self.count, self.samples // 2, 1)
        anywhere = np.vstack(
            [known[: self.samples], starts(self.base, self.samples, self.rng, self.base.model.bounds())]
        )
        scales = 10 ** (self.rng.uniform(-1, 1, shape) * self.rng.choice([1, 1, 1, 7], shape))
        around = z + scales * self.lengths[:, None] * self._directions(self.count, shape[1])
        trials = np.concatenate([np.broadcast_to(anywhere, (self.count, *anywhere.shape)), around], axis=1)
        self._keep(self._tried(trials, self.problems.origin, rows), rows)

    def refine(self, rounds: int) -> None:
        for _ in range(rounds):
            rows = np.flatnonzero((self.radius > FINEST) & ~self.unbounded)
            if not len(rows):
                return
            self._sample_around_best(rows)

    def _sample_around_best(self, rows: np.ndarray) -> None:
        """One round. The next radius is the length of the move that it made, if that is not much shorter."""
        actions, mine = self.base.actions, self.problems.mine[rows]
        elite, shape = self.elite.w[rows][..., actions], (len(rows), max(self.samples // 2, FEWEST_SAMPLES), 1)
        centre, lengths = elite[:, :1], np.maximum(self.lengths[rows], reach(self.base, elite[:, 0]))[:, None]
        anyhow = self.radius[rows, None, None] * lengths * self._directions(*shape[:2])
        along_lines = self.rng.standard_normal((*shape[:2], ELITE)) @ (elite - centre) / np.sqrt(ELITE)
        steps = np.where(self.rng.random(shape) < 0.5, anyhow, along_lines + 0.01 * anyhow)
        trials = centre + steps * 10 ** self.rng.uniform(-1.3, 0.7, shape)
        self._keep(self._tried(trials, self.best.w[rows], rows), rows)
        moved = np.where(mine, (np.abs(self.elite.w[rows, :1, actions] - centre) / lengths)[:, 0], 0.0).max(axis=1)
        self.radius[rows] = np.clip(moved, 0.1 ** (1 / mine.sum(axis=1)) * self.radius[rows], WIDEST)

    def descend(self) -> None:
        """Follow the edges from the best move so far. The end may lie just outside, so stop a little short as well."""
        system, rows = self.problems.system, np.arange(min(self.count, MOST_DESCENTS))
        if has_edges(system):
            ends = np.array([descended(system, self.best.w[row], self.problems.leader[row]) for row in rows])
            back = (self.best.w[rows] - ends)[:, None, self.base.actions] * STOPS_SHORT[:, None]
            self._keep(self._tried(ends[:, None, self.base.actions] + back, ends, rows), rows)

    def confirm(self) -> bool:
        """Whether the followers' answers to the gainful moves stand a careful test. If not, the search is void."""
        rows, followers = np.flatnonzero(self.gain > 0), self.problems.followers
        before = followers.several, followers.misleading
        if len(rows) and not all(before):
            followers.answers(self.best.w[rows], careful=True)
        return before == (followers.several, followers.misleading)

    def _directions(self, count: int, samples: int) -> np.ndarray:
        """Of length 1 in the largest entry; every third moves a single entry. All problems get the same draws."""
        moves = self.rng.standard_normal((samples, self.lengths.shape[1]))
        leads = self.base.model.leads
        few = self.rng.random(moves.shape) < np.where(np.arange(samples)[:, None] % 3 == 2, 1.5 / leads.sum(), 1.0)
        moves = np.where(few | ~(few & leads).any(axis=1, keepdims=True), moves, 0.0) * leads
        players = self.base.by_player
        largest = np.maximum(players.spread(players.max(np.abs(moves))), np.finfo(float).tiny)
        return np.broadcast_to(moves / largest, (count, *moves.shape))

    def _tried(self, z: np.ndarray, guess: np.ndarray, rows: np.ndarray) -> Moves:
        """For several moves of each of these problems."""
        each = z.shape[1]
        moves = self.problems.tried(z.reshape(-1, z.shape[2]), np.repeat(guess, each, axis=0), np.repeat(rows, each))
        return Moves(moves.w.reshape(len(rows), each, -1), moves.cost.reshape(len(rows), each))

    def _distances(self, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.abs(w[..., self.base.actions] - self.problems.z[rows, None]).max(axis=2) / self.sizes[rows, None]

    def _noises(self, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Far away, large terms may cancel."""
        stake, cost = self.stake[rows, None], self.problems.cost[rows, None]
        return stake * (NOISE + 1e-12 * self._distances(w, rows) ** 2) + ROUNDING * np.abs(cost)

    def _gains(self, moves: Moves, rows: np.ndarray) -> np.ndarray:
        gains = self.problems.cost[rows, None] - moves.cost
        return np.where(gains > self._noises(moves.w, rows), gains, 0.0)

    def _keep(self, moves: Moves, rows: np.ndarray) -> None:
        w, cost = np.hstack([self.elite.w[rows], moves.w]), np.hstack([self.elite.cost[rows], moves.cost])
        far = self._distances(w, rows) > 1
        order = np.argsort(cost + np.where(far, self._noises(w, rows), 0.0), axis=1, kind="stable")[:, :ELITE]
        each = np.arange(len(rows))[:, None]
        self.elite.w[rows], self.elite.cost[rows] = w[each, order], cost[each, order]


def bends(system: Anticipating, linear: Linear) -> np.ndarray | None:
    """For each leader at each point, the direction in which its cost curves down most, along the reaction.

    With the other leaders held, the leader's own block of the inverse Jacobian is the inverse of that curvature, on the
    directions that keep the active constraints. Random samples would miss a single bad direction among many.
    """
    model = system.model
    sizes = np.bincount(model.owners[model.leads])
    if sizes.max() == 1 or system.size > ASSEMBLED_UNKNOWNS:
        return None
    side, lengths = active_sets(linear)[0], reach(system, linear.w[:, system.actions])
    found = np.zeros((len(linear.w), len(system.leaders), model.size))
    for row, (rank, leader) in itertools.product(range(len(linear.w)), enumerate(system.leaders)):
        free = side[row] == 0
        free[system.actions] &= ~model.leads | (model.owners == leader)
        kept = np.flatnonzero(free)
        own = np.flatnonzero(np.isin(kept, np.flatnonzero(model.leads)))
        if len(own):
            scales, forces = linear.units.lengths[row, kept], linear.units.forces[row, kept]
            in_units = linear.block(row, kept) * scales / forces[:, None]
            inverse = np.linalg.pinv(in_units, SINGULAR) * scales[:, None] / forces
            block = inverse[np.ix_(own, own)] / np.outer(lengths[row, kept[own]], lengths[row, kept[own]])
            vector = np.linalg.eigh(np.nan_to_num(block + block.T))[1][:, 0]
            found[row, rank, kept[own]] = vector / np.abs(vector).max()
    return found.reshape(-1, model.size)

"""Games with leaders, from first search to judged points."""

import itertools
from dataclasses import replace

import numpy as np

from gamedsl import progress
from gamedsl.equilibria.anticipation import Anticipating
from gamedsl.equilibria.climb import Climb
from gamedsl.equilibria.commitments import Commitments
from gamedsl.equilibria.conflicts import with_conflict
from gamedsl.equilibria.estimates import with_error_estimates
from gamedsl.equilibria.judge import described
from gamedsl.equilibria.linearise import Linear, is_small, linearise
from gamedsl.equilibria.merge import distinct, thinned
from gamedsl.equilibria.reaction import Followers
from gamedsl.equilibria.search import Found, in_region, including, polished, start_budget
from gamedsl.equilibria.solution import Coverage, Deviation, Point, Solution, ranked
from gamedsl.equilibria.stability import active_sets
from gamedsl.equilibria.starts import reach, starts
from gamedsl.equilibria.steps import ASSEMBLED_UNKNOWNS
from gamedsl.language.check import Checked
from gamedsl.model.game import Model

ROUNDS = 3
REPLY_ROUNDS = 10
CLIMBERS = 8
MOST_KINKS = 5
BRIEF, LONG = 4, 80  # rounds of a climb: for a verdict, and for an optimum that Newton cannot reach
BEST_OF_SEVERAL = "The followers have several equilibria here, and the leader gets its best."
ONE_OF_SEVERAL = "The followers have several equilibria here; a leader who deviates is given its worst."
NO_ANSWER = "No equilibrium of the followers was found at {} of the {} leaders' actions sampled"


def leader_system(model: Model) -> Anticipating:
    return Anticipating(model)


@np.errstate(all="ignore")
def solve_leaders(game: Checked, seed: int, time_limit: float | None = None) -> Solution:
    system = Anticipating(game.model)
    stages = _Stages(system, seed)
    found = including(system, Found.nothing(system), stages.newton_starts())
    points = latest = stages.judged(found)
    for round_ in range(ROUNDS):
        progress.report("following the leaders' deviations", round_, ROUNDS)
        moves = [point.deviation.z for point in latest if point.deviation and not point.deviation.unbounded]
        if not moves:
            break
        found, latest = stages.extended(found, system.lifted(np.array(moves[:32]))[:, : system.base.size])
        points = points + latest
    if not any(point.verdict == "equilibrium" for point in points):
        points = points + stages.climbed(found, points)
    coverage = Coverage.of(game.model, found.lower, found.upper)
    solution = Solution(game.model, ranked(thinned(points)), coverage, found.notes + stages.notes())
    return with_error_estimates(system, with_conflict(system.base, solution))


@np.errstate(all="ignore")
def judge_leaders(game: Checked, z: np.ndarray) -> list[Point | None]:
    system = Anticipating(game.model)
    found, rows = polished(system, z)
    by_row = dict(zip(rows.tolist(), _Stages(system, 0).judged(found), strict=True))
    return [by_row.get(row) for row in range(len(z))]


class _Stages:
    """It starts from a sample of the leaders' actions, with the followers' answers."""

    def __init__(self, system: Anticipating, seed: int) -> None:
        self.system, self.base, self.rng = system, system.base, np.random.default_rng(seed)
        self.followers = Followers(system, self.rng)
        self.asked = int(np.clip(2 * start_budget(system), 2, 64))
        self.guesses = self.base.lifted(starts(self.base, self.asked, self.rng))
        answers = self.followers.answers(self.guesses, careful=True)
        self.sample, self.unanswered = answers.w, self.asked - len(np.unique(answers.asked))
        self.known = np.zeros((0, system.model.size))

    def notes(self) -> tuple[str, ...]:
        if self.unanswered < self.asked / 4:  # Newton alone may miss a few, at extreme scales
            return ()
        meaning = "; no leader may choose such actions." if len(self.sample) else "."
        return (NO_ANSWER.format(self.unanswered, self.asked) + meaning,)

    def newton_starts(self) -> np.ndarray:
        """Where the followers have answered, and also where they have not, since their set may be thin."""
        w = np.vstack([self.sample[: 2 * self.asked], self.guesses[: max(self.unanswered, 1)]])
        if not (len(self.system.bounded) and len(self.sample) and is_small(self.system)):
            return self.system.anticipated(w)
        # Newton seldom finds its way from one piece of the reaction to a corner of another.
        tops = self._local_tops() if len(self.system.leaders) == 1 else self.sample[:CLIMBERS]
        return np.vstack([self.system.anticipated(w), self._on_kinks(tops)])

    def _local_tops(self) -> np.ndarray:
        w = self._footholds(self.sample)
        w = np.vstack([w[:2], w[2:][np.linspace(0, len(w) - 3, min(CLIMBERS, len(w[2:])), dtype=int)]])
        if not len(w):
            return w
        climb = Climb(Commitments(self.followers, w, np.repeat(self.system.leaders, len(w))))
        climb.descend()
        climb.refine(BRIEF)
        self.known = climb.best.w[:, self.base.actions]
        return climb.best.w

    def _on_kinks(self, w: np.ndarray) -> np.ndarray:
        """Starts on none of the nearest kinks, on one, and so on: the leaders' actions can reach as many as they are."""
        counts = np.arange(1 + min(len(self.system.bounded), self.system.model.leads.sum(), MOST_KINKS))
        return self.system.anticipated(np.repeat(w, len(counts), axis=0), np.tile(counts, len(w)))

    def extended(self, found: Found, w: np.ndarray) -> tuple[Found, list[Point]]:
        """With the solutions that Newton reaches from these rows, and the verdicts on those that are new."""
        both = found.joined(including(self.system, Found.nothing(self.system), self._on_kinks(w)))
        fresh = both.take(distinct(self.system, both.w, both.blur, len(found.w))[len(found.w) :])
        fresh = fresh if found.isolated.all() else fresh.take(fresh.isolated)
        return found.joined(fresh), self.judged(fresh)

    def judged(self, found: Found) -> list[Point]:
        system, leaders = self.system, self.system.leaders
        if not len(found.w):
            return []
        self.known = np.vstack([self.known, found.z])
        linear, w = linearise(system, found.w), found.w[:, : self.base.size]
        weights = found.w[:, system.weights]
        kinked = ((weights > 1e-12) & (weights < 1 - 1e-12)).any(axis=1)
        counts = np.bincount(self.followers.answers(w, careful=True).asked, minlength=len(w))
        note = BEST_OF_SEVERAL if len(leaders) == 1 else ONE_OF_SEVERAL
        replies = None if self.followers.convex else self.followers.replies(w)
        climb = self._climb(w, _bends(linear), BRIEF)
        gains, falls = (array.reshape(len(w), -1) for array in (climb.gain, climb.falls))
        points = []
        for row, point in enumerate(described(system, found, linear)):
            point = replace(point, on_kink=bool(kinked[row]), notes=(note,) if counts[row] > 1 else ())
            if replies and (deviation := replies.deviation(self.base, row, point.z)):
                point = replace(point, verdict="stationary" if replies.nearby[row, :2].any() else "local", deviation=deviation)
            elif gains[row].any():
                deviation = self._deviation(climb, row * len(leaders) + int(gains[row].argmax()))
                point = replace(point, verdict="stationary" if falls[row].any() else "local", deviation=deviation)
            points.append(point)
        return points

    def _climb(self, w: np.ndarray, bends: np.ndarray | None, rounds: int) -> Climb:
        """For each leader at each row. It is done again whenever the followers turn out to need more care."""
        leaders = self.system.leaders
        problems = Commitments(self.followers, np.repeat(w, len(leaders), axis=0), np.tile(leaders, len(w)))
        while True:
            climb = Climb(problems, bends)
            climb.explore(self.known)
            climb.descend()
            climb.refine(rounds)
            if climb.confirm():
                return climb

    def _deviation(self, climb: Climb, problem: int) -> Deviation:
        """Its `z` has the followers' answer too."""
        z, leader = climb.best.w[problem, self.base.actions], int(climb.problems.leader[problem])
        return Deviation.of(self.system.model, leader, z, z, climb.gain[problem], unbounded=bool(climb.unbounded[problem]))

    def climbed(self, found: Found, points: list[Point]) -> list[Point]:
        """Leaders take turns at their best commitments. That finds optima on jumps, where no derivative is 0."""
        moves = [point.deviation for point in points if point.deviation]
        if moves and all(move.unbounded for move in moves) and len(self.system.leaders) == 1:
            return []
        z = np.vstack([self.known, *(move.z for move in moves), self.guesses[:1, self.base.actions]])
        w = self._footholds(np.vstack([self.followers.answers(self.base.lifted(z), careful=True).w, self.sample]))
        w, added = w[: 1 if len(self.system.leaders) == 1 else 3], []
        for round_ in range(REPLY_ROUNDS):
            progress.report("searching by the leaders' best replies", round_, REPLY_ROUNDS)
            if not len(w):
                break
            climb = self._climb(w, None, LONG)
            gains = climb.gain.reshape(len(w), -1)
            chosen = np.arange(len(w)) * gains.shape[1] + gains.argmax(axis=1)
            w, resting, bounded = climb.best.w[chosen], ~gains.any(axis=1), ~climb.unbounded[chosen]
            found, latest = self.extended(found, w[bounded])
            added += latest
            if any(point.verdict == "equilibrium" for point in latest):
                break
            if resting.any():
                return added + self._unpolished(w[resting])
            w = w[bounded]
        return added

    def _footholds(self, w: np.ndarray) -> np.ndarray:
        """The rows, made feasible for every leader. If there is one leader, its best come first."""
        leaders = self.system.leaders
        for leader in leaders:
            if len(w):
                moves = Commitments(self.followers, w, np.full(len(w), leader)).tried(w[:, self.base.actions], w, np.arange(len(w)))
                rows = np.flatnonzero(moves.cost < np.inf)
                w = moves.w[rows[np.argsort(moves.cost[rows], kind="stable")] if len(leaders) == 1 else rows]
        return w

    def _unpolished(self, unknowns: np.ndarray) -> list[Point]:
        """Equilibria that meet no first-order condition, and so have no eigenvalues."""
        unknowns = unknowns[in_region(self.system, unknowns[:, self.base.actions])]
        unknowns = unknowns[distinct(self.base, unknowns, np.full(len(unknowns), 1e-6))]
        error = np.full(len(unknowns), 1e-9)
        found = Found(self.system, self.system.anticipated(unknowns), error, error > 0, error)
        points = (point for point in self.judged(found) if point.verdict == "equilibrium")
        return [replace(point, on_kink=True, eigenvalues=np.zeros(0, complex), stability="marginal") for point in points]


def _bends(linear: Linear) -> np.ndarray | None:
    """For each leader at each point, the direction in which its cost curves down most, along the reaction.

    With the other leaders held, the leader's own block of the inverse Jacobian is the inverse of that curvature, on the
    directions that keep the active constraints. Random samples would miss a single bad direction among many.
    """
    system, model = linear.system, linear.system.model
    assert isinstance(system, Anticipating)
    sizes = np.bincount(model.owners[model.leads])
    if sizes.max() == 1 or system.size > ASSEMBLED_UNKNOWNS:
        return None
    side, lengths = active_sets(linear)[0], reach(system, linear.w[:, system.actions])
    bends = np.zeros((len(linear.w), len(system.leaders), model.size))
    for row, (rank, leader) in itertools.product(range(len(linear.w)), enumerate(system.leaders)):
        free = side[row] == 0
        free[system.actions] &= ~model.leads | (model.owners == leader)
        kept = np.flatnonzero(free)
        own = np.flatnonzero(np.isin(kept, np.flatnonzero(model.leads)))
        if len(own):
            scales, forces = linear.units.lengths[row, kept], linear.units.forces[row, kept]
            inverse = np.linalg.pinv(linear.block(row, kept) * scales / forces[:, None], 1e-11) * scales[:, None] / forces
            block = inverse[np.ix_(own, own)] / np.outer(lengths[row, kept[own]], lengths[row, kept[own]])
            vector = np.linalg.eigh(np.nan_to_num(block + block.T))[1][:, 0]
            bends[row, rank, kept[own]] = vector / np.abs(vector).max()
    return bends.reshape(-1, model.size)

"""Games with leaders, from first search to judged points."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl import progress
from gamedsl.equilibria.conflicts import with_conflict
from gamedsl.equilibria.estimates import with_error_estimates
from gamedsl.equilibria.finding.found import Found, in_region, including, judged_beside
from gamedsl.equilibria.finding.linearise import Linear, is_small, linearise
from gamedsl.equilibria.finding.merge import distinct, thinned
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.equilibria.finding.starts import feasible, reach, starts
from gamedsl.equilibria.judging.judge import described
from gamedsl.equilibria.leaders.anticipation import Anticipating
from gamedsl.equilibria.leaders.climb import NOISE, ROUNDING, Climb, bends
from gamedsl.equilibria.leaders.commitments import Commitments
from gamedsl.equilibria.leaders.pieces import has_edges
from gamedsl.equilibria.leaders.quadratic import Quadratic
from gamedsl.equilibria.leaders.reaction import Followers
from gamedsl.equilibria.nonsmooth.corners import has_jumps
from gamedsl.equilibria.solution import Coverage, Deviation, Point, Solution, ranked
from gamedsl.model.game import Model
from gamedsl.proofs.ranges import CANNOT

ROUNDS = 3  # of following the deviations that were found
FOLLOWED = 32  # deviations in a round
TURNS = 10  # of the leaders' best replies
MOST_ASKED = 64  # leaders' actions in the first sample
CLIMBERS = 8
MOST_KINKS = 5
NUDGE, STILL, BLUR = 0.02, 1e-9, 1e-4  # of the actions' size; the last is that of a point placed by values alone
TIED = 1e-6  # of a leader's stake
BLENDED = 1e-12  # a weight this far from both 0 and 1 shows a kink
BRIEF, LONG = 4, 80  # rounds of a climb: for a verdict, and for an optimum that Newton cannot reach
BEST_OF_SEVERAL = "The followers have several equilibria here, and the leader gets its best."
ONE_OF_SEVERAL = "The followers have several equilibria here; a leader who deviates is given its worst."
NO_ANSWER = "No equilibrium of the followers was found at {} of the {} leaders' actions sampled"


@np.errstate(all="ignore")
def solve_leaders(model: Model, seed: int, time_limit: float | None) -> Solution:
    system = Anticipating(model)
    stages = _Stages(system, seed)
    found = including(system, Found.nothing(system), stages.newton_starts())
    points = latest = stages.judged(found)
    for round_ in range(ROUNDS):
        progress.report("following the leaders' deviations", round_, ROUNDS)
        moves = [point.deviation.z for point in latest if point.deviation and not point.deviation.unbounded]
        if not moves:
            break
        found, latest = stages.extended(found, system.lifted(np.array(moves[:FOLLOWED]))[:, : system.base.size])
        points = points + latest
    if not any(point.verdict == "equilibrium" for point in points):
        points = points + stages.climbed(found, points)
    if has_jumps(system):  # across a jump, a blend of slopes means nothing
        points = [point for point in points if point.isolated or point.verdict != "stationary"]
    points = [stages.with_isolation(point) for point in thinned(stages.compared(points))]
    points = stages.with_proofs(points)
    coverage = Coverage.of(model, found.lower, found.upper)
    solution = Solution(model, ranked(points), coverage, found.notes + stages.notes())
    return with_error_estimates(system, with_conflict(system.base, solution))


@np.errstate(all="ignore")
def judge_leaders(model: Model, z: np.ndarray) -> list[Point | None]:
    system = Anticipating(model)

    def judge(found: Found) -> list[Point]:
        stages = _Stages(system, 0)
        return stages.with_proofs(stages.judged(found))

    return judged_beside(system, z, judge)


class _Stages:
    """It starts from a sample of the leaders' actions, with the followers' answers."""

    def __init__(self, system: Anticipating, seed: int) -> None:
        self.system, self.base, self.rng = system, system.base, np.random.default_rng(seed)
        self.followers = Followers(system, self.rng)
        self.asked = int(np.clip(2 * start_budget(system), 2, MOST_ASKED))
        self.climbers = min(CLIMBERS, start_budget(system) // 6)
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
        """Where all move at once; where the followers have answered; and where not, since their set may be thin.

        A large game can afford only the best of these.
        """
        nash = newton(self.base, self.guesses[:1])
        if not is_small(self.system) and len(w := self._footholds(np.vstack([nash.w[nash.converged], self.sample]))):
            return self.system.across_pieces(w[0])[None]
        w = np.vstack([nash.w, self.sample[: 2 * self.asked], self.guesses[: self.unanswered]])
        if not (len(self.system.bounded) and len(self.sample) and (self.climbers or has_edges(self.system))):
            return self.system.anticipated(w)
        # Newton seldom finds its way from one piece of the reaction to a corner of another.
        tops = self._local_tops() if len(self.system.leaders) == 1 else self.sample[: self.climbers]
        others = self.sample[: 8 * self.climbers]
        by_chance = self.system.anticipated(others, 1 + np.arange(len(others)) % self._most_kinks)
        return np.vstack([self.system.anticipated(w), self._on_kinks(tops), by_chance])

    def _local_tops(self) -> np.ndarray:
        """Where brief climbs end, from the two best of the sample and from others spread over its ranks."""
        w = self._footholds(self.sample)
        best, rest = w[:2], w[2:]
        w = np.vstack([best, rest[np.linspace(0, len(rest) - 1, min(self.climbers, len(rest)), dtype=int)]])
        if not len(w):
            return w
        climb = Climb(Commitments(self.followers, w, np.repeat(self.system.leaders, len(w))))
        climb.descend()
        climb.refine(BRIEF)
        self.known = climb.best.w[:, self.base.actions]
        return climb.best.w

    @property
    def _most_kinks(self) -> int:
        """An optimum lies on at most one for each leading action."""
        return min(len(self.system.bounded), self.system.model.leads.sum(), MOST_KINKS, 1 + self.climbers)

    def _on_kinks(self, w: np.ndarray) -> np.ndarray:
        """Starts on none of the nearest kinks, on one, and so on."""
        counts = np.arange(1 + self._most_kinks)
        return self.system.anticipated(np.repeat(w, len(counts), axis=0), np.tile(counts, len(w)))

    def extended(self, found: Found, w: np.ndarray) -> tuple[Found, list[Point]]:
        """With the solutions that Newton reaches from these rows, and the verdicts on those that are new."""
        begun = self._on_kinks(w) if is_small(self.system) else np.array([*map(self.system.across_pieces, w)])
        fresh = found.new_among(including(self.system, Found.nothing(self.system), begun))
        fresh = fresh if found.isolated.all() else fresh.take(fresh.isolated)
        return found.joined(fresh), self.judged(fresh)

    def judged(self, found: Found) -> list[Point]:
        """The followers are tested first, and then the leaders."""
        if not len(found.w):
            return []
        self.known = np.vstack([self.known, found.z])
        linear, w = linearise(self.system, found.w), found.w[:, : self.base.size]
        points = self._described(found, linear)
        replies = None if self.followers.convex else self.followers.replies(w)
        climb = self._climb(w, BRIEF, bends(self.system, linear))
        gains, falls = (array.reshape(len(w), -1) for array in (climb.gain, climb.falls))
        for row, point in enumerate(points):
            if replies and (deviation := replies.deviation(self.base, row, point.z)):
                points[row] = _refuted(point, deviation, replies.nearby[row, :2].any())
            elif gains[row].any():
                deviation = self._deviation(climb, row * gains.shape[1] + int(gains[row].argmax()))
                points[row] = _refuted(point, deviation, falls[row].any())
        return points

    def compared(self, points: list[Point]) -> list[Point]:
        """A single leader may move from one equilibrium to any other, even if its climb did not come upon that move."""
        rows = [row for row, point in enumerate(points) if point.verdict == "equilibrium"]
        if len(rows) < 2 or len(self.system.leaders) > 1:
            return points
        w, leader = np.array([points[row].w[: self.base.size] for row in rows]), int(self.system.leaders[0])
        problems, points = Commitments(self.followers, w, np.full(len(w), leader)), list(points)
        best = w[problems.cost.argmin()]
        gains = problems.cost - problems.costs(np.tile(best, (len(w), 1)), np.arange(len(w)))
        for k in np.flatnonzero(gains > NOISE * problems.stake.max() + ROUNDING * np.abs(problems.cost)):
            z = best[self.base.actions]
            points[rows[k]] = _refuted(points[rows[k]], Deviation.of(self.system.model, leader, z, z, gains[k]), False)
        return points

    def with_proofs(self, points: list[Point]) -> list[Point]:
        """Only for equilibria that Newton placed, with followers whose first-order conditions make best replies."""
        stands = [point.verdict == "equilibrium" and np.isfinite(point.residual) for point in points]
        if self.followers.convex and any(stands):
            with suppress(*CANNOT):
                game = Quadratic(self.system.model)
                return [replace(p, proved=bool(ok and game.proves(p.z))) for p, ok in zip(points, stands, strict=True)]
        return points

    def _described(self, found: Found, linear: Linear | None = None) -> list[Point]:
        weights = found.w[:, self.system.weights]
        kinked = np.any((weights > BLENDED) & (weights < 1 - BLENDED), axis=1)
        answers = self.followers.answers(found.w[:, : self.base.size], careful=True)
        several = np.bincount(answers.asked, minlength=len(found.w)) > 1
        note = BEST_OF_SEVERAL if len(self.system.leaders) == 1 else ONE_OF_SEVERAL
        return [
            replace(point.kinked() if kinked[row] else point, notes=(note,) if several[row] else ())
            for row, point in enumerate(described(self.system, found, linear))
        ]

    def _climb(self, w: np.ndarray, rounds: int, bends: np.ndarray | None = None, shortest: Any = 0.0) -> Climb:
        """For each leader at each row. It is done again whenever the followers turn out to need more care."""
        leaders = self.system.leaders
        problems = Commitments(self.followers, np.repeat(w, len(leaders), axis=0), np.tile(leaders, len(w)), shortest)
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
        gain, unbounded = climb.gain[problem], bool(climb.unbounded[problem])
        return Deviation.of(self.system.model, leader, z, z, gain, unbounded=unbounded)

    def climbed(self, found: Found, points: list[Point]) -> list[Point]:
        """More points, from the leaders' best replies. Those reach optima on jumps too, where no derivative is 0."""
        moves, alone = [point.deviation for point in points if point.deviation], len(self.system.leaders) == 1
        if alone and moves and all(move.unbounded for move in moves):
            return []
        z = np.vstack([self.known, *(move.z for move in moves), self.guesses[:1, self.base.actions]])
        w = self._footholds(np.vstack([self.followers.answers(self.base.lifted(z), careful=True).w, self.sample]))
        added = []
        for moved, resting in self._turns(w[: 1 if alone else 3]):
            found, latest = self.extended(found, moved)
            added += latest
            if any(point.verdict == "equilibrium" for point in latest):
                break
            if resting.any():
                return added + self._unpolished(self._with_ties(moved[resting]))
        return added

    def _turns(self, w: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each row the leader who gains most moves, again and again. Gives the rows, and which have come to rest."""
        # Towards an optimum at 0, lengths that followed the actions would shrink without end.
        shortest = 0.1 * reach(self.base, w[:, self.base.actions]).max(axis=0, initial=0.0)
        for turn in range(TURNS):
            progress.report("searching by the leaders' best replies", turn, TURNS)
            if not len(w):
                return
            climb = self._climb(w, LONG, shortest=shortest)
            gains = climb.gain.reshape(len(w), -1)
            chosen = np.arange(len(w)) * gains.shape[1] + gains.argmax(axis=1)
            bounded = ~climb.unbounded[chosen]
            w, before = climb.best.w[chosen], w
            moves = np.abs(w - before)[:, self.base.actions] / climb.lengths[chosen]
            resting = ~gains.any(axis=1) | (moves[:, self.system.model.leads] < STILL).all(axis=1)
            w = w[bounded]
            yield w, resting[bounded]

    def with_isolation(self, point: Point) -> Point:
        """Several leaders who meet on a kink can often trade places along it. If so, a nudge does not come back."""
        if not (point.verdict == "equilibrium" and point.on_kink and point.isolated and len(self.system.leaders) > 1):
            return point
        model, lengths = self.system.model, reach(self.base, point.z[None])
        signs = model.leads * (-1.0) ** np.searchsorted(self.system.leaders, model.owners)
        w = self._footholds(self.base.lifted(feasible(model, point.z + NUDGE * signs * lengths, model.bounds())))
        ends = next((moved for moved, resting in self._turns(w) if resting.all()), w[:0])
        distances = (np.abs(ends[:, self.base.actions] - point.z) / lengths).max(axis=1)
        return replace(point, isolated=not ((distances > NUDGE / 10) & (distances < 5 * NUDGE)).any())

    def _footholds(self, w: np.ndarray) -> np.ndarray:
        """The rows, made feasible for every leader. If there is one leader, its best come first."""
        leaders = self.system.leaders
        for leader in leaders:
            if len(w):
                problems = Commitments(self.followers, w, np.full(len(w), leader))
                moves = problems.tried(problems.z, w, np.arange(len(w)))
                rows = np.flatnonzero(moves.cost < np.inf)
                w = moves.w[rows[np.argsort(moves.cost[rows], kind="stable")] if len(leaders) == 1 else rows]
        return w

    def _with_ties(self, w: np.ndarray) -> np.ndarray:
        """The rows, and the followers' other answers to them that suit a single leader just as well."""
        if len(self.system.leaders) > 1:
            return w
        problems = Commitments(self.followers, w, np.repeat(self.system.leaders, len(w)))
        others = self.followers.answers(w, careful=True)
        losses = problems.costs(others.w, others.asked) - problems.cost[others.asked]
        return np.vstack([w, others.w[np.abs(losses) <= TIED * problems.stake[others.asked]]])

    def _unpolished(self, unknowns: np.ndarray) -> list[Point]:
        """Equilibria at which Newton settles on no solution of the first-order conditions."""
        unknowns = unknowns[in_region(self.system, unknowns[:, self.base.actions])]
        unknowns = unknowns[distinct(self.base, unknowns, np.full(len(unknowns), BLUR))]
        if not len(unknowns):
            return []
        unknown = np.full(len(unknowns), np.nan)  # values alone placed them, so there is no last step
        found = Found(self.system, self.system.anticipated(unknowns), unknown, np.ones(len(unknown), bool), unknown)
        return [point.kinked() for point in self._described(found)]


def _refuted(point: Point, deviation: Deviation, nearby: Any) -> Point:
    return replace(point, verdict="stationary" if nearby else "local", deviation=deviation)

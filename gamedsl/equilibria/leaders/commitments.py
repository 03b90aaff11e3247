"""What a leader gets by committing to other actions, once the followers have answered.

Where the followers have several equilibria, a single leader gets its best. One of several leaders gets its worst, so a
point stands when some choice of the followers supports it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from gamedsl.compiler.lower import Params
from gamedsl.compiler.program import program
from gamedsl.dynamics.coordinates import onto_simplex
from gamedsl.dynamics.coupling import Given
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.leaders.reaction import Followers
from gamedsl.equilibria.nearest import Nearest
from gamedsl.model.evaluate import NUMPY
from gamedsl.model.game import SHARED

FEASIBLE = 1e-11
SLIGHT = 3e-8  # of the actions: how far off the followers' answers may be


@dataclass(frozen=True, eq=False)
class Moves:
    """One row for each move. Its cost is infinite where it is infeasible, or where the followers have no answer."""

    w: np.ndarray
    cost: np.ndarray

    def take(self, rows: np.ndarray) -> "Moves":
        return Moves(self.w[rows], self.cost[rows])


class Commitments:
    """A set of problems, each of one leader at one point: rows of `origin` with their `leader`.

    Moves are measured against the actions' own size, or against the `shortest` lengths where those are longer.
    """

    def __init__(self, followers: Followers, origin: np.ndarray, leader: np.ndarray, shortest: Any = 0.0) -> None:
        self.followers, self.origin, self.leader = followers, origin, leader
        self.system, self.base = followers.system, followers.base
        self.z = origin[:, self.base.actions]
        self.lengths = np.maximum(reach(self.base, self.z), shortest)
        self.mine = (self.system.model.owners == leader[:, None]) & self.system.model.leads
        everyone = np.arange(len(origin))
        self.cost, gaps = self._values(self.z, everyone)
        move = self.lengths * np.cos(np.arange(self.z.shape[1]))
        (cost, moved), (beside, _) = (self._values(self.z + share * move, everyone) for share in (0.1, SLIGHT))
        # How much the cost and the constraints vary when everyone moves, and so how much an inexact answer matters.
        # Such an answer is only slightly off, where a steep bowl is still flat.
        self.stake = np.nan_to_num(
            np.fmin(10 * np.abs(cost - self.cost), np.abs(beside - self.cost) / SLIGHT), posinf=0.0
        )
        self.spans = np.nan_to_num(10 * np.abs(moved - gaps), posinf=0.0) + 1e-3 * np.abs(gaps)

    def tried(self, z: np.ndarray, guess: np.ndarray, problem: np.ndarray, careful: bool = False) -> Moves:
        """Each problem's leader moves to its entries of a row of z. `guess` has the followers' starts."""
        w, actions = guess.copy(), self.base.actions
        w[:, actions] = np.where(self.mine[problem], self.feasible(z, problem), w[:, actions])
        answers = self.followers.answers(w, careful)
        cost = np.full(len(w), np.inf)
        if len(answers.w):
            costs = self.costs(answers.w, problem[answers.asked])
            taste = costs if len(self.system.leaders) == 1 else -costs
            order = np.lexsort((taste, answers.asked))
            rows, first = np.unique(answers.asked[order], return_index=True)
            w[rows], cost[rows] = answers.w[order[first]], costs[order[first]]
        return Moves(w, cost)

    def costs(self, w: np.ndarray, problem: np.ndarray) -> np.ndarray:
        cost, gaps = self._values(w[:, self.base.actions], problem)
        excess = np.where(self.base.functions.equalities, np.abs(gaps), gaps)
        kept = (excess <= FEASIBLE * self.spans[problem]) | ~self._faces(problem)
        return np.where(kept.all(axis=1) & ~np.isnan(cost), cost, np.inf)

    def _faces(self, problem: np.ndarray) -> np.ndarray:
        holders = self.base.functions.holders
        return (holders == SHARED) | (holders == self.leader[problem, None])

    def _values(self, z: np.ndarray, problem: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The leader's cost, with whatever is `fixed` as it was at the origin, and all the constraints."""
        given = Given(self.system.model)

        def values(z: Array, origin: Array, params: Params) -> tuple[Array, Array]:
            return given.costs(z, z, given.params_at(origin, params)), given.constraints(z, params)

        kernel = program((given.model.digest, "commitments"), values, (0, 0, None))
        costs, gaps = kernel(z, self.z[problem], self.base.resident_params)
        # On a pole of a follower's cost Newton's steps are tiny too, but that is no answer.
        return np.where(np.isfinite(costs).all(axis=1), costs[np.arange(len(z)), self.leader[problem]], np.nan), gaps

    def feasible(self, z: np.ndarray, problem: np.ndarray) -> np.ndarray:
        """The rows moved into the leader's set, as far as that does not depend on the followers."""
        model, mine = self.system.model, self.mine[problem]
        inside = np.where(mine, np.clip(z, *model.bounds()), self.z[problem])
        for sets in model.simplices:
            inside[:, sets] = np.where(mine[:, sets], onto_simplex(z[:, sets], NUMPY), inside[:, sets])
        plain = ~self.system.row_followers.any(axis=1)
        if not plain.any():
            return inside
        free = np.hstack([mine, *(mine[:, sets[:, 0]] for sets in model.simplices), plain & self._faces(problem)])
        return Nearest(model, self.base.params).to(inside, self.lengths[problem], free)

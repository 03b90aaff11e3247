"""One leader's problem as a nonlinear program, with the followers' conditions as its constraints.

Samples stall on the thin edges where pieces of the reaction meet, and sequential quadratic programming does not. Each
product of a slack and its force is first allowed a little room, and then none (Scholtes 2001).
"""

from functools import lru_cache
from typing import Any

import numpy as np

from gamedsl.equilibria.finding.linearise import is_dense, linearise
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.leaders.anticipation import Anticipating
from gamedsl.model.game import SHARED

ROOMS = (1e-3, 0.0)
MOST_UNKNOWNS = 120
ITERATIONS = 40
FARTHEST = 1e3


def has_edges(system: Anticipating) -> bool:
    """Whether a leader can be caught on an edge, in a game that is small enough to follow it."""
    moves = np.bincount(system.model.owners[system.model.leads]).max()
    edges = len(system.bounded) or system.functions.rows
    return bool(moves > 1 and edges and is_dense(system) and system.base.size <= MOST_UNKNOWNS)


def descended(system: Anticipating, start: np.ndarray, leader: int) -> np.ndarray:
    """The simultaneous game's unknowns near a local optimum of the leader. The followers may not be content there."""
    from scipy.optimize import minimize

    problem = _Program(system, start, leader)
    point, bounds = np.zeros(len(problem.free)), problem.ends.clip(-FARTHEST, FARTHEST).T
    for room in ROOMS:
        constraints = [
            {"type": kind, "fun": problem.part, "jac": problem.slope, "args": (rows, room)}
            for kind, rows in (("eq", problem.equalities), ("ineq", problem.inequalities))
        ]
        options = {"maxiter": ITERATIONS, "ftol": 1e-12}
        end = minimize(
            problem.cost, point, jac=True, method="SLSQP", bounds=bounds, constraints=constraints, options=options
        )
        point = end.x if np.isfinite(end.x).all() else point
    return problem.unknowns(point)


class _Program:
    """In units, measured from the start. Its constraints are first R ≥ 0, then R ≤ 0, each eased by a finite bound."""

    def __init__(self, system: Anticipating, start: np.ndarray, leader: int) -> None:
        self.system, self.start, self.leader = system, start, leader
        base, model, holders = system.base, system.model, system.functions.holders
        mine = (model.owners == leader) & model.leads
        self.free = np.union1d(np.flatnonzero(mine), system.following)
        linear = linearise(base, start[None])
        lengths = linear.units.lengths.copy()
        lengths[:, base.actions] = reach(base, start[None, base.actions])
        units = linear.units_for(lengths)
        self.lengths, self.forces = units.lengths[0, self.free], units.forces[0]
        self.ends = (np.array(base.box)[:, self.free] - start[self.free]) / self.lengths

        follows, faces = np.isin(np.arange(base.size), system.following), np.zeros(base.size, bool)
        faces[base.duals] = np.concatenate(
            [*(mine[sets[:, 0]] for sets in model.simplices), np.isin(holders, (SHARED, leader))]
        )
        unbounded = np.isinf(np.array(base.box)).all(axis=0)
        self.eased = np.isfinite(np.array(base.box)) & follows
        self.equalities = np.flatnonzero((follows | faces) & unbounded)
        self.inequalities = np.flatnonzero(np.array([follows | faces, follows]) & ~unbounded)
        self._at = lru_cache(maxsize=1)(self._evaluate)
        self.stake = np.abs(self._at(np.zeros(len(self.free)).tobytes())[1]).max() or 1.0

    def unknowns(self, point: np.ndarray) -> np.ndarray:
        w = self.start.copy()
        w[self.free] += point * self.lengths
        return np.clip(w, *self.system.base.box)

    def cost(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        cost, gradient, *_ = self._at(point.tobytes())
        return cost / self.stake, gradient / self.stake

    def part(self, point: np.ndarray, rows: np.ndarray, room: float) -> np.ndarray:
        return (self._at(point.tobytes())[2] + room * self.eased[::-1].ravel())[rows]

    def slope(self, point: np.ndarray, rows: np.ndarray, room: float) -> np.ndarray:
        return self._at(point.tobytes())[3][rows]

    def _evaluate(self, packed: bytes) -> tuple[Any, ...]:
        """With adjoints and multipliers at 0, the leader's conditions are the plain gradient of its cost."""
        system, base, point = self.system, self.system.base, np.frombuffer(packed)
        w = np.zeros((2, system.size))
        w[:, : base.size] = self.unknowns(point)
        w[1, base.duals] = 0.0
        linear = linearise(system, w)
        gradient = linear.values[1, : base.size].copy()
        adjoints = linear.values[1, system.adjoints].reshape(len(system.leaders), -1)
        gradient[system.following] = -adjoints[system.leaders == self.leader][0]
        cost = system.model.signs[self.leader] * linear.costs[0, self.leader]

        signs = np.array([[1.0], [-1.0]])
        values = signs * linear.values[0, : base.size] / self.forces
        jacobian = signs[..., None] * linear.dense()[0, : base.size, self.free].T * self.lengths / self.forces[:, None]
        # R may be negative only on the upper bound, and positive only on the lower.
        side, column = np.nonzero(self.eased[::-1][:, self.free])
        slacks, rows = signs[side, 0] * (self.ends[1 - side, column] - point[column]), self.free[column]
        jacobian[side, rows] *= slacks[:, None]
        jacobian[side, rows, column] -= signs[side, 0] * values[side, rows]
        values[side, rows] *= slacks
        return cost, gradient[self.free] * self.lengths, values.ravel(), jacobian.reshape(-1, len(point))

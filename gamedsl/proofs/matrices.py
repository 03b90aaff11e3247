"""Every extreme equilibrium of a two-player matrix game, in exact arithmetic.

With positive payoffs A and B, the supports that can occur are the vertices of {x >= 0: Bᵀx <= 1} and {y >= 0: Ay <= 1}.
A pair of vertices is an equilibrium when each move is unused or a best reply. Degenerate games need no special case:
their equilibria are the convex hulls of such pairs that share vertices (Avis, Rosenberg, Savani and von Stengel 2010).
"""

import math
import operator
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.terms import Term, walk
from gamedsl.proofs.boxes import OVERHEAD, Budget
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.nodes import tape_of
from gamedsl.proofs.ranges import OutOfReach
from gamedsl.proofs.tangents import degrees

Strategy = tuple[Fraction, ...]

RATIONAL = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")}
RATIONAL |= {"constant": Fraction, "div": operator.truediv, "power": operator.pow}


class Equilibrium(NamedTuple):
    row: Strategy
    column: Strategy
    is_isolated: bool


def is_matrix_game(model: Model) -> bool:
    """Two players, each with one simplex, or one probability, on which every cost depends linearly."""
    if model.concept != "nash" or model.player_count != 2 or model.randoms or len(model.actions) != 2:
        return False
    lower, upper = model.bounds()
    is_mixture = all(len(action.shape) == 1 if action.simplex else action.size == 1 for action in model.actions)
    if not is_mixture or np.any((lower != 0) | (upper != 1)):
        return False
    is_linear = all(_degree(cost, action.name) <= 1 for cost in model.objectives for action in model.actions)
    is_plain = not any(term.op == "fixed" for term in walk(*model.objectives))
    return is_linear and is_plain


def _degree(cost: Term, action: str) -> float:
    return degrees(cost, lambda part: part.op == "action" and part.detail == action)[cost]


def cost_tables(game: Expansion) -> list[np.ndarray]:
    """For each action: its moves by the other's, up to a constant in each column. A probability p is (p, 1 − p)."""
    tape = tape_of(game.graph, game.field([game.graph.zero] * len(game.prices), game.graph.one))
    if any(instruction.operation not in RATIONAL for instruction in tape.instructions):
        raise OutOfReach
    tables, actions = [], game.model.actions
    for mine, theirs in (actions, actions[::-1]):
        moves = theirs.size + (not theirs.simplex)
        inputs = np.full((tape.inputs, moves), Fraction(0), object)
        inputs[theirs.offset + np.arange(theirs.size), np.arange(theirs.size)] = Fraction(1)
        try:
            slopes = tape.evaluate(RATIONAL, inputs)[mine.part] + [Fraction(0)] * (not mine.simplex)
        except (ArithmeticError, ValueError) as error:  # a cost that is not finite
            raise OutOfReach from error
        tables.append(np.array([np.broadcast_to(np.array(slope, object), moves) for slope in slopes]))
    return tables


def extreme_equilibria(row_costs: np.ndarray, column_costs: np.ndarray, budget: Budget) -> list[Equilibrium]:
    """Each table of fractions has its own player's moves for rows."""
    rows, columns = row_costs.shape
    xs, ys = _vertices(_payoffs(column_costs), budget), _vertices(_payoffs(row_costs), budget)
    x_used, x_replies = _labels(xs, rows, columns)
    y_used, y_replies = _labels(ys, columns, rows)
    row_strategies, column_strategies = list(xs), list(ys)
    pairs = [
        (row_strategies[k], column_strategies[j])
        for k in range(len(xs))
        for j in np.flatnonzero((x_used[k] & ~y_replies == 0) & (y_used & ~x_replies[k] == 0))
    ]
    x_count, y_count = Counter(x for x, _ in pairs), Counter(y for _, y in pairs)
    return [Equilibrium(_mixture(x), _mixture(y), x_count[x] == y_count[y] == 1) for x, y in sorted(pairs)]


def _mixture(weights: tuple[int, ...]) -> Strategy:
    return tuple(Fraction(weight, sum(weights)) for weight in weights)


def _labels(vertices: dict[tuple[int, ...], list[int]], moves: int, replies: int) -> tuple[np.ndarray, np.ndarray]:
    """As bit masks: the moves that each vertex uses, and the other's best replies to it."""
    bits = np.array([1 << k for k in range(max(moves, replies))], np.int64 if max(moves, replies) < 63 else object)
    return (np.array(list(vertices), object) != 0) @ bits[:moves], (np.array([*vertices.values()], object) == 0) @ bits[
        :replies
    ]


def _payoffs(costs: np.ndarray) -> np.ndarray:
    """Positive whole numbers that give the same best replies."""
    common = math.lcm(*(cost.denominator for cost in costs.flat))
    return np.frompyfunc(int, 1, 1)((costs.max() - costs) * common) + 1


def _vertices(payoffs: np.ndarray, budget: Budget) -> dict[tuple[int, ...], list[int]]:
    """Each vertex but 0 of {x >= 0: payoffs·x <= 1}, up to scale, with its slacks, by pivoting through every basis."""
    replies, moves = payoffs.shape
    start = np.hstack([payoffs, np.ones((replies, 1), int).astype(object)])
    basis = tuple(range(moves, moves + replies))
    stack, seen, found = [(start, 1, basis, tuple(range(moves)))], {frozenset(basis)}, {}
    while stack:
        table, divisor, basis, others = stack.pop()
        values = dict(zip(basis, table[:, -1], strict=True))
        weights = [values.get(move, 0) for move in range(moves)]
        if common := math.gcd(*weights):
            found[tuple(weight // common for weight in weights)] = [values.get(moves + k, 0) for k in range(replies)]
        columns = table.T.tolist()
        for column, entering in enumerate(others):
            for row in _blocking_rows(columns[column], columns[-1]):
                following = (*basis[:row], entering, *basis[row + 1 :])
                if (key := frozenset(following)) not in seen:
                    # Long division takes time quadratic in the number of words.
                    if not budget.spend(0, more=4 + table.size * (30 + (divisor.bit_length() / 64) ** 2) / OVERHEAD):
                        raise OutOfReach
                    seen.add(key)
                    swapped = (*others[:column], basis[row], *others[column + 1 :])
                    stack.append((_pivoted(table, divisor, row, column), table[row, column], following, swapped))
    return found


def _blocking_rows(column: list[int], values: list[int]) -> list[int]:
    """The rows with the least ratio of value to a positive entry."""
    best: list[int] = []
    for row, entry in enumerate(column):
        if entry > 0:
            excess = values[row] * column[best[0]] - values[best[0]] * entry if best else -1
            best = [row] if excess < 0 else [*best, row] if excess == 0 else best
    return best


def _pivoted(table: np.ndarray, divisor: int, row: int, column: int) -> np.ndarray:
    """Integer pivoting: the division by the previous pivot is exact."""
    following = (table * table[row, column] - np.outer(table[:, column], table[row])) // divisor
    following[row], following[:, column] = table[row], -table[:, column]
    following[row, column] = divisor
    return following

"""Random games whose answers are known exactly, by means that share nothing with the proofs.

Each `check_*` returns the claims that were wrong. soundness.py runs them on many games, and the tests on a few.
"""

import itertools
from fractions import Fraction

import numpy as np
import sympy

import gamedsl

X, Y = sympy.symbols("x y")
DIGITS = 60
SETS = [(-sympy.oo, sympy.oo), (-2, 2), (0, sympy.oo)]

POLYNOMIAL = """
param a = ones(7)
param b = ones(7)
player p1: x in [{0}, {1}]
player p2: y in [{0}, {1}]
let f(c, u, v) = c[1]*u^4 + c[2]*u^3 + c[3]*u^2 + c[4]*u + c[5]*u*v + c[6]*u*v^2 + c[7]*u^2*v
cost p1 = f(a, x, y)
cost p2 = f(b, y, x)
"""

MATRIX = """
param A = ones({0}, {1})
param B = ones({0}, {1})
player row: p in simplex({0})
player col: q in simplex({1})
payoff row = p' @ A @ q
payoff col = p' @ B @ q
"""


def polynomial_game(seed):
    """Small whole coefficients, many of them zero, so that degenerate roots and ties are common."""
    rng, ends = np.random.default_rng(seed), SETS[seed % len(SETS)]
    a, b = rng.integers(-4, 5, (2, 7)) * (rng.random((2, 7)) < 0.8)
    if rng.random() < 0.8:
        a[0], b[0] = rng.integers(1, 4, 2)
    text = POLYNOMIAL.format(*(str(end).replace("oo", "inf") for end in ends))
    costs = [
        sum(int(c) * term for c, term in zip(row, [u**4, u**3, u**2, u, u * v, u * v**2, u**2 * v], strict=True))
        for row, u, v in ((a, X, Y), (b, Y, X))
    ]
    return gamedsl.parse(text, a=a, b=b), [sympy.sympify(cost) for cost in costs], ends


def _real_roots(polynomial, variable):
    square_free = sympy.Poly(polynomial, variable).sqf_part()
    roots = square_free.nroots(n=DIGITS, maxsteps=2000) if square_free.degree() > 0 else []
    return [root for root in roots if root.is_real]


def first_order_points(costs, ends):
    """By resultants, for each choice of active bounds. None if the equations of some choice share a factor."""
    slopes, found = [costs[0].diff(X), costs[1].diff(Y)], []
    finite = [end for end in ends if sympy.sympify(end).is_finite]
    for held in itertools.product([None, *finite], repeat=2):
        pinned = {v: end for v, end in zip((X, Y), held, strict=True) if end is not None}
        first, second = (v - pinned[v] if v in pinned else g.subs(pinned) for v, g in zip((X, Y), slopes, strict=True))
        if 0 in (first, second) or sympy.gcd(first, second).free_symbols:
            return None
        in_x, in_y = (_eliminated(first, second, v) for v in (Y, X))
        for x, y in itertools.product(_real_roots(in_x, X), _real_roots(in_y, Y)):
            values = [g.xreplace({X: x, Y: y}) for g in slopes]
            if all(_meets_conditions(*pair, ends) for pair in zip((x, y), values, strict=True)):
                found += [] if any(abs(x - u) + abs(y - v) < 1e-30 for u, v in found) else [(x, y)]
    return found


def _eliminated(first, second, variable):
    without = [equation for equation in (first, second) if not equation.has(variable)]
    return without[0] if without else sympy.resultant(first, second, variable)


def _meets_conditions(value, slope, ends):
    at_lower, at_upper = (abs(value - end) < 1e-30 for end in ends)
    is_inside = at_lower or at_upper or ends[0] < value < ends[1]
    return is_inside and (abs(slope) < 1e-30 or (at_lower and slope > 0) or (at_upper and slope < 0))


def best_gain(costs, ends, x, y):
    gains = []
    for cost, mine, value, other in ((costs[0], X, x, {Y: y}), (costs[1], Y, y, {X: x})):
        terms = sympy.Poly(cost, mine).all_coeffs()[::-1]
        line = sum((c.xreplace(other) * mine**k for k, c in enumerate(terms) if abs(c.xreplace(other)) > 1e-13), X * 0)
        slopes = np.array(sympy.Poly(line.diff(mine), mine).all_coeffs(), float)
        trials = [*np.roots(slopes).real, -1e30, 1e30]
        trials = [sympy.Float(trial, DIGITS) for trial in np.clip(trials, *map(float, ends))]
        gains += [line.xreplace({mine: value}) - line.xreplace({mine: trial}) for trial in trials]
    return max(gains)


def check_polynomial(solution, costs, ends):
    wrong, coverage = [], solution.coverage
    exact = first_order_points(costs, ends)
    reported = np.array([point.z for point in solution.points]).reshape(-1, 2)
    if coverage.complete and exact is not None:
        lower, upper = np.array([coverage.region[name] for name in "xy"], float).T
        roots = np.array(exact, float).reshape(-1, 2)
        roots = roots[coverage.everywhere | np.all((roots >= lower) & (roots <= upper), axis=1)]
        is_reported = [np.isclose(reported, root, atol=1e-5).all(axis=1).any() for root in roots]
        if len(roots) != len(reported) or not all(is_reported):
            wrong.append(f"complete, but the points are {roots.tolist()}")
    elif coverage.complete:
        wrong += [f"complete, but {z} is missing" for z in _on_a_grid(costs, ends, reported, coverage.region)[:1]]
    for point in solution.points:
        nearby = [root for root in exact or [] if np.allclose(np.array(root, float), point.z, atol=1e-7)]
        x, y = nearby[0] if nearby else (sympy.Float(value, DIGITS) for value in point.z)
        if point.proved and best_gain(costs, ends, x, y) > 1e-9:
            wrong.append(f"proved, but a player gains at {point.z}")
    if solution.none_exists and any(best_gain(costs, ends, x, y) < 1e-20 for x, y in exact or []):
        wrong.append("no equilibrium, but there is one")
    return wrong


def _on_a_grid(costs, ends, reported, region):
    """Where the equations share a factor: first-order points on some grid lines that were not reported."""
    slopes, missing = [costs[0].diff(X), costs[1].diff(Y)], []
    for (held, free), value in itertools.product([(X, Y), (Y, X)], [sympy.Rational(k, 4) for k in range(-8, 9)]):
        lines = [g.subs(held, value) for g in slopes]
        for root in [*(r for line in lines if line != 0 for r in _real_roots(line, free)), -2, 0, 2, sympy.S.Half]:
            z = [sympy.sympify({held: value, free: root}[v]) for v in (X, Y)]
            meets = all(_meets_conditions(u, line.subs(free, root), ends) for u, line in zip(z, lines, strict=True))
            is_inside = all(region[name][0] <= u <= region[name][1] for name, u in zip("xy", z, strict=True))
            if meets and is_inside and not np.isclose(reported, np.array(z, float), atol=1e-5).all(axis=1).any():
                missing.append(z)
    return missing


def matrix_game(seed, shapes=((2, 3), (3, 3), (4, 3), (5, 5))):
    """Every other round of shapes has payoffs from 0 to 3 only, which makes most games degenerate."""
    rng, shape = np.random.default_rng(seed), shapes[seed % len(shapes)]
    a, b = rng.integers(0, 4 if seed // len(shapes) % 2 else 100, (2, *shape))
    return gamedsl.parse(MATRIX.format(*shape), A=a, B=b), a, b


def extreme_equilibria(a, b):
    """By brute force over the square submatrices of each player's payoffs, in fractions."""

    def candidates(payoffs):
        found = set()
        for size in range(1, min(payoffs.shape) + 1):
            for replies, used in itertools.product(*(itertools.combinations(range(n), size) for n in payoffs.shape)):
                block = sympy.Matrix(payoffs[np.ix_(replies, used)] + 1)
                if block.det():
                    weights = np.zeros(payoffs.shape[1], object)
                    weights[list(used)] = [Fraction(w.p, w.q) for w in block.LUsolve(sympy.ones(size, 1))]
                    if weights.min() >= 0 and ((payoffs + 1) @ weights).max() <= 1:
                        found.add(tuple(weights / weights.sum()))
        return [np.array(strategy) for strategy in found]

    return [
        (*p, *q)
        for p, q in itertools.product(candidates(b.T), candidates(a))
        if p @ a @ q == (a @ q).max() and p @ b @ q == (p @ b).max()
    ]


def check_matrix(solution, a, b, extremes):
    wrong, rows = [], len(a)
    extremes = np.array(extremes, float)
    reported = np.array([point.z for point in solution.points])
    is_reported = [np.isclose(reported, z, atol=1e-9).all(axis=1).any() for z in extremes]
    is_finite = all(len(np.unique(part, axis=0)) == len(extremes) for part in np.split(extremes, [rows], axis=1))
    if solution.coverage.complete and not (is_finite and len(reported) == len(extremes) and all(is_reported)):
        wrong.append(f"complete, but the extreme equilibria are {extremes.tolist()}")
    for point in solution.points:
        p, q = np.split(point.z, [rows])
        if point.proved and max((a @ q).max() - p @ a @ q, (p @ b).max() - p @ b @ q) > 1e-9:
            wrong.append(f"proved, but a player gains at {point.z}")
    return wrong

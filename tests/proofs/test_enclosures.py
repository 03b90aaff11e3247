"""Every enclosure holds the value that mpmath computes with many more digits."""

import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import gamedsl
from gamedsl.compiler.tape import OPERATIONS as TAPE_OPERATIONS
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.proofs import growth, interval
from gamedsl.proofs.elementary import OPERATIONS, enclose
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.interval import EDGE, KINK, POLE, SMOOTH, VOID, Interval, point
from gamedsl.proofs.nodes import jacobian, tape_of

UNARY = {
    **{name: getattr(mpmath, name) for name in ("sqrt", "exp", "expm1", "log", "log1p", "erf", "sign", "floor")},
    **{name: getattr(mpmath, name) for name in ("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")},
    "abs": abs,
    "neg": operator.neg,
    "logistic": lambda x: 1 / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
}
BINARY = {name: getattr(operator, name) for name in ("add", "sub", "mul", "pow")}
BINARY |= {"div": operator.truediv, "max": max, "min": min}


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(80), interval.quietly():
        yield


def random_intervals(rng, count=150, largest=300):
    """Points, slivers and wide ranges, of every size from subnormal up, with zeros and whole numbers among the ends."""
    exponents = np.where(rng.random(count) < 0.7, rng.uniform(-2, 2, count), rng.uniform(-323, largest, count))
    first = rng.choice([-1, 1], count) * 10.0**exponents
    first = np.where(rng.random(count) < 0.2, rng.integers(-2, 3, count), first)
    second = np.choose(rng.integers(3, size=count), [first, first * (1 + 1e-9), rng.permutation(first)])
    return Interval(np.minimum(first, second), np.maximum(first, second))


def samples(x, k, rng):
    return [mpmath.mpf(v) for v in (x.lo[k], x.hi[k], np.clip(rng.uniform(x.lo[k], x.hi[k]), x.lo[k], x.hi[k]))]


def assert_holds(result, k, function, *arguments):
    grade = np.broadcast_to(result.grade, result.shape)[k]
    try:
        value = function(*arguments)
    except ZeroDivisionError:
        value = mpmath.nan
    if isinstance(value, mpmath.mpc) or not mpmath.isfinite(value):
        assert grade >= POLE, arguments
    else:
        assert grade < VOID and mpmath.mpf(result.lo[k]) <= value <= mpmath.mpf(result.hi[k]), arguments


def test_every_operation_of_a_tape_has_a_meaning():
    assert set(TAPE_OPERATIONS) <= set(OPERATIONS) == set(growth.OPERATIONS)


@pytest.mark.parametrize("name", UNARY)
def test_functions(name):
    rng = np.random.default_rng(1)
    x = random_intervals(rng, largest=20)
    result = OPERATIONS[name](x)
    for k in range(x.shape[0]):
        for value in samples(x, k, rng):
            assert_holds(result, k, UNARY[name], value)


@pytest.mark.parametrize("name", BINARY)
def test_operators(name):
    rng = np.random.default_rng(2)
    x, y = random_intervals(rng), random_intervals(rng, largest=3 if name == "pow" else 300)
    result = OPERATIONS[name](x, y)
    for k in range(x.shape[0]):
        for a in samples(x, k, rng):
            for b in samples(y, k, rng):
                assert_holds(result, k, BINARY[name], a, b)


@pytest.mark.parametrize("exponent", [-3, -2, 2, 3, 8])
def test_whole_powers(exponent):
    rng = np.random.default_rng(3)
    x = random_intervals(rng)
    result = OPERATIONS["power"](x, exponent)
    for k in range(x.shape[0]):
        for value in samples(x, k, rng):
            assert_holds(result, k, operator.pow, value, exponent)


def test_matrix_products_and_sums():
    rng = np.random.default_rng(4)
    a, b = (random_intervals(rng, 36, largest=100).reshape((6, 6)) for _ in range(2))
    product, sums = interval.bilinear(np.matmul, a, b), interval.total(a, 1)
    exact = np.frompyfunc(Fraction, 1, 1)
    for _ in range(20):
        left, right = (exact(np.where(rng.random((6, 6)) < 0.5, x.lo, x.hi)) for x in (a, b))
        assert np.all((exact(product.lo) <= left @ right) & (left @ right <= exact(product.hi)))
        assert np.all((exact(sums.lo) <= left.sum(axis=1)) & (left.sum(axis=1) <= exact(sums.hi)))


def test_the_bound_on_eigenvalues_is_safe_and_sharp():
    rng = np.random.default_rng(5)
    middle, radius = rng.normal(size=(200, 3, 3)), rng.random((200, 3, 3)) * (np.arange(200) % 2)[:, None, None]
    bounds = interval.definiteness(Interval(middle - radius, middle + radius))
    members = middle + radius * rng.choice([-1, 1], middle.shape)
    least = np.linalg.eigvalsh((members + members.swapaxes(1, 2)) / 2)[:, 0]
    assert np.all(bounds <= least) and np.allclose(bounds[::2], least[::2])


def cost_tape(cost, action="x"):
    game = Expansion(gamedsl.parse(f"player p: {action}\ncost p = {cost}").model)
    return game, tape_of(game.graph, game.resting_costs)


@pytest.mark.parametrize(
    ("cost", "grade"),
    [
        ("softplus(x) + logsumexp([x, 2*x]) + softmax([x, 0])[1]", SMOOTH),
        ("sqrt(x - 2) if x > 3 else x", SMOOTH),
        ("abs(x)", KINK),
        ("x/x", POLE),
        ("exp(log(x))", POLE),
        ("sqrt(x)^2", EDGE),
        ("x + 0*sqrt(x)", EDGE),
        ("x + (sqrt(x) - sqrt(x))", EDGE),
        ("1 if x < 1 else 0", EDGE),
        ("log(x - 2)", VOID),
    ],
)
def test_domains_and_kinks_are_those_written(cost, grade):
    assert enclose(cost_tape(cost)[1], Interval(np.array([[-1.0]]), np.array([[1.0]]))).grade[0, 0] == grade


@pytest.mark.parametrize(
    "cost",
    [
        "sum(solve([[3, x[1], 1], [x[2], 4, x[3]], [1, 0, 5]], x))*det(outer(x, x) + eye(3))*inv(diag(x + 2))[2, 2]",
        "norm(x)*prod(x) + mean(cumsum(x)^3) + max(x) - min(x[1], x[3]) + abs(x[2]) + relu(x[1] - 0.5)",
        "dot(softmax(x), erf(x)) + logsumexp(x) + sum(tan(x)*atan(x) + sinh(x)/cosh(x[1]) + tanh(x)*sigmoid(x))",
        "sum(x[i]^x[j]*sin(i*x[j]) for i in 1..3 for j in 1..3 if j != i) + sum(sqrt(x)*log(x)*cos(x)*softplus(x))",
        "k[4]*pi\nlet k[t in 1..4] = x[1] if t == 1 else k[t-1]*exp(-x[t-1]) + (1 if x[2] > 0.5 else x[3])",
    ],
)
def test_costs_and_their_slopes_are_enclosed(cost):
    game, _ = cost_tape(cost, "x in R^3")
    tape = tape_of(game.graph, [*game.resting_costs, *jacobian(game.graph, game.resting_costs, game.z)[0]])
    rng = np.random.default_rng(6)
    centres = rng.uniform(0.1, 0.9, (12, 3))
    boxes, tight = enclose(tape, Interval(centres - 0.01, centres + 0.02)), enclose(tape, point(centres))

    def value(z):
        return Evaluator(NUMPY, {"action": {"x": z}}).evaluate(game.model.objectives[0])

    expected = np.array(
        [[value(z), *((value(z + h) - value(z - h)) / 2e-6 for h in 1e-6 * np.eye(3))] for z in centres]
    )
    assert np.all((boxes.lo <= expected + 1e-7) & (expected - 1e-7 <= boxes.hi))
    assert np.allclose(tight.lo, expected, atol=1e-7) and tight.width.max() < 1e-11


@pytest.mark.parametrize(
    ("cost", "function", "is_positive"),
    [
        ("x^4 - 30*x^3", lambda x: x**4 - 30 * x**3, True),
        ("x^1.5 - 7*x - log(x)", lambda x: x**1.5 - 7 * x - mpmath.log(x), True),
        ("1 - x^5*exp(-x/4)", lambda x: 1 - x**5 * mpmath.exp(-x / 4), True),
        ("exp(x) - x^9", lambda x: mpmath.exp(x) - x**9, True),
        ("x - 9*x/(1 + x) - softplus(x)/2", lambda x: x - 9 * x / (1 + x) - UNARY["softplus"](x) / 2, True),
        ("x^2 - 1e-9*x^3", lambda x: x**2 - x**3 / 10**9, False),
        ("x*sin(x) + max(sqrt(x), 3)", lambda x: x * mpmath.sin(x) + max(mpmath.sqrt(x), 3), False),
    ],
)
def test_tails(cost, function, is_positive):
    tails = growth.Tails(np.zeros(1), np.full(1, np.inf), np.ones(1))
    (value,) = growth.grow(cost_tape(cost)[1], tails.coordinates())
    for k, radius in enumerate(growth.RADII):
        for r in map(mpmath.mpf, (1, 1.7, 40, 1e6, 1e30)):
            exact, size = function(radius * r), r ** (mpmath.mpf(value.order[k]) / growth.UNIT)
            assert value.plain.lo[k] <= exact <= value.plain.hi[k]
            assert value.factor.lo[k] <= exact / size <= value.factor.hi[k]
    assert np.isfinite(tails.least_radius(value.is_positive)[0]) == is_positive

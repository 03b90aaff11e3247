"""Each row is an expression and its value, worked out in NumPy."""

import math

import numpy as np
import pytest

import gamedsl
from gamedsl.model.evaluate import constant

A = np.array([[2.0, 1, 0], [-1, 3, 4], [5, 0, 1]])
v = np.array([3.0, 1, 2])
PRELUDE = (
    f"player p: x\ncost p = x^2\nparam A = {A.tolist()}\nparam v = {v.tolist()}\nparam n = 3\nlet f(a, b) = a - 2*b\n"
)


def report(statements):
    model = gamedsl.parse(PRELUDE + statements).model
    return constant(model.reports["result"], model.params)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4), ("2^3^2", 512), ("2**-1", 0.5), ("1 - 2 - 3", -4), ("8/4/2", 1), ("2. + .5 + 1e-3", 2.501),
        ("1 if 0.1 + 0.2 == 0.3 else 0", 1), ("−n² × 2 · 1", -18), ("n⁻¹", 1 / 3), ("1 if 1 ≤ 2 < n ≠ 4 else 0", 1),
        ("min(∞, pi)", math.pi), ("1 +\n 2\n * 3", 7), ("(1\n\n # note\n + 2)", 3), ("1e0" + " + 1 - 2" * 100, -99),
        ("A' @ v", A.T @ v), ("v’ @ A @ v", v @ A @ v), ("A * v", A * v), ("A[2]", A[1]), ("A[:, 2]", A[:, 1]),
        ("A[2, 3]", 4), ("A[1..2, [3, 1]]", A[:2][:, [2, 0]]), ("v[[1, 3, 2]]", v[[0, 2, 1]]), ("A[2..3]'", A[1:].T),
        ("[i^2 for i in 2..4]", [4, 9, 16]), ("[i for i in 1..5 if i != 2]", [1, 3, 4, 5]),
        ("[[A[j, i] for j in 1..n] for i in 1..n]", A.T), ("[A[i, i] for i in 1..n]", np.diag(A)),
        ("[A[i] @ A[:, i] for i in 1..n]", np.diag(A @ A)),
        ("[10*i + j for i in 1..2 for j in 1..2]", [11, 12, 21, 22]),
        ("[sum(v[j] for j in 1..n if j != i) for i in 1..n]", v.sum() - v), ("sum(2*c for c in v)", 12),
        ("[sum(v[1..i]) for i in 1..n]", v.cumsum()), ("[mean(v[j] for j in i..n) for i in 1..n]", [2, 1.5, 2]),
        ("sum(A[i, j] for i in 1..n for j in i + 1..n)", 5), ("[v[i..i + 1] for i in 1..2]", [[3, 1], [1, 2]]),
        ("[v[i - 1] if i > 1 else 0 for i in 1..n]", [0, 3, 1]), ("sum(v[j] for j in 1..0)", 0),
        ("sum(1 for i in 1..n if i > 1 and v[i - 1] > 2)", 1), ("max(v[j] for j in 1..n if j > 1)", 2),
        ("sum(1/(i - j)^2 for i in 1..2 for j in 1..2 if not i == j)", 2), ("v[v[1]]", 2), ("v if n > 1 else 0", v),
        ("sum(A, axis = 1)", A.sum(0)), ("mean(A, axis = 2)", A.mean(1)), ("prod(v)", 6), ("max(A)", 5),
        ("min(v, 2)", [2, 1, 2]), ("max(1, 5, 3)", 5), ("v if v > 1.5 else -v", [3, -1, 2]), ("relu(v - 2)", [1, 0, 0]),
        ("softmax(v)", np.exp(v) / np.exp(v).sum()), ("logsumexp(1000*v)", 3000), ("cumsum(v)", [3, 4, 6]),
        ("sigmoid(-800) + softplus(800)", 800), ("erf(1) + atan(1)", math.erf(1) + math.pi / 4),
        ("dot(v, v)", 14), ("outer(v, [1, 2])", np.outer(v, [1, 2])), ("norm(A)", np.linalg.norm(A)), ("trace(A)", 6),
        ("det(A)", np.linalg.det(A)), ("inv(A)", np.linalg.inv(A)), ("solve(A, v)", np.linalg.solve(A, v)),
        ("[solve(A + i*eye(n), v)[1] for i in 1..2]", [np.linalg.solve(A + i * np.eye(3), v)[0] for i in (1, 2)]),
        ("diag(v)", np.diag(v)), ("diag(A)", np.diag(A)), ("zeros(2, 1) + ones(2)", np.ones((2, 2))),
        ("linspace(1, 2, n)", [1, 1.5, 2]), ("concat(v[2..n], v[1])", [1, 2, 3]), ("stack(v, 2*v)", [v, 2 * v]),
        ("reshape(A, 9)", A.ravel()), ("len(A)", 3), ("f(5, 1) + f(b = 1, a = 0)", 1), ("[n for n in 1..2]", [1, 2]),
    ],
)  # fmt: skip
def test_value(text, expected):
    value = report(f"report result = {text}")
    assert value.shape == np.shape(expected)
    np.testing.assert_allclose(value, expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[t in 1..6] = 1 if t <= 2 else result[t-1] + result[t-2]", [1, 1, 2, 3, 5, 8]),
        ("[t in 1..3] = v if t == 1 else A @ result[t-1]", [v, A @ v, A @ A @ v]),
        ("[t in 1..3] = 0 if t == 1 else result[t-1] + v", [0 * v, v, 2 * v]),
        ("[t in 1..4] = 1 if t == 1 else sum(result[s] for s in 1..t-1)", [1, 1, 2, 4]),
        ("[t in 1..4] = 1 if t == 1 else t*result[1] + sum(result[1..t-1])", [1, 3, 7, 15]),
        ("[t in 1..3, i in 1..2] = i if t == 1 else i*result[t-1, 3 - i]", [[1, 2], [2, 2], [2, 4]]),
        ("[i in 1..2, j in 1..3] = i*v[j]", [v, 2 * v]),
    ],
)
def test_arrays_entry_by_entry(text, expected):
    np.testing.assert_allclose(report(f"let result{text}\nreport result"), expected)


def test_keywords_and_builtins_are_free_as_names():
    lines = [
        "param rate = 2",
        "param via = 3",
        "let cost = rate*\n via",
        "param sum = 1",
        "param pi = 3",
        "param about = 1",
    ]
    assert report("\n".join([*lines, "report result = cost + sum + pi + about"])) == 11


def test_a_report_may_take_the_name_of_its_function():
    assert list(gamedsl.parse(PRELUDE + "report mean = mean(v)").model.reports) == ["mean"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_order_and_line_endings_do_not_matter(ending):
    lines = ["cost p = a*x^2", "param a = b + 1", "\tplayer p: x ∈ [0, ∞]", "param b = 2 # two"]
    assert gamedsl.parse("\ufeff" + ending.join(lines)).params["a"] == 3


def test_params_follow_their_overrides(case):
    game = case("cournot", n=3)
    assert game.params["c"].tolist() == [10, 25, 40]
    assert game.with_params(c="n*[1, 2, 3]").params["c"].tolist() == [3, 6, 9]
    assert game.with_params(c=np.ones(3)).model.digest == game.model.digest != case("cournot").model.digest
    assert game.model.structural == {"n"}


def test_random_data_is_the_same_everywhere():
    game = gamedsl.parse(PRELUDE + "param r = randn(2, seed = 1)\nparam s = rand(2) - rand(2)")
    np.testing.assert_allclose(game.params["r"], [1.6243453636632417, -0.6117564136500754])
    assert game.params["s"].all()


@pytest.mark.parametrize(
    ("action", "shape", "lower", "upper"),
    [
        ("x in R^(2, 1)", (2, 1), [-np.inf] * 2, [np.inf] * 2),
        ("x in [0, 1]²", (2,), [0, 0], [1, 1]),
        ("x <= [1, 2]", (2,), [-np.inf] * 2, [1, 2]),
        ("0 <= x <= 2", (), [0], [2]),
        ("x in [[0, 1], 3]", (2,), [0, 1], [3, 3]),
        ("x in simplex(2) via logits", (2,), [0, 0], [1, 1]),
        ("x[j] in [0, j] for j in 1..2", (2,), [0, 0], [1, 2]),
    ],
)
def test_action_sets(action, shape, lower, upper):
    model = gamedsl.parse(f"param R = 1\nplayer p: {action}\ncost p = R*sum(x)").model
    assert model.actions[0].shape == shape
    assert [bound.tolist() for bound in model.bounds()] == [lower, upper]


def test_a_list_may_end_in_a_comma():
    game = gamedsl.parse("param A = [\n  [1, 2,],\n  [3, max(4, 0,)],\n]\nplayer p: x\ncost p = sum(A)*x^2")
    assert game.params["A"].tolist() == [[1, 2], [3, 4]]

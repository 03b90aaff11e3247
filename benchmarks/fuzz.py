"""Fuzzes the parser and the checker, and compares both lowering forms with SymPy on random games.

python benchmarks/fuzz.py [FILES] [GAMES] [SEED]
"""

import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import sympy

import gamedsl
from gamedsl.language.calls import SPECIAL
from gamedsl.language.library import LIBRARY
from gamedsl.language.syntax import RESERVED, STATEMENT_WORDS
from gamedsl.storage import bundled_games

TESTS = Path(__file__).parent.parent / "tests"
SLOWEST_ALLOWED = 10
TOKEN = re.compile(r'"[^"\n]*"|\d+\.\d+|\w+|\.\.|[<>=!]=|\s+|.')
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "17",
    "1e9",
    "1e-320",
    "inf",
    "1/3",
    "9^9^9",
    "[]",
    "[1, 2]",
    "1..3",
    "2..1",
]
SIGNS = [*"+-*/^@()[],:=~'<>\n#\"²−∈∞.;\0\x1b", "..", "<=", ">=", "==", "!=", "**"]
FUNCTIONS = [*LIBRARY, *SPECIAL]
WORDS = [*STATEMENT_WORDS, *sorted(RESERVED), *FUNCTIONS, "R", "simplex", "via", "logits", "about", "step", "axis"]
FRAME = """param n = 3
param A = [[1, 2], [3, 5]]
player p: x, v in R^2
player f[i in 1..n]: q[i] >= 0
random s ~ normal(0, 1)
let u(a) = a^2
cost p = x^2 + sum(v^2)
cost f[i] = q[i]^2
"""
STATEMENTS = [
    "param c = $",
    "let w = $\nreport w",
    "report r = $",
    "let k[j in 1..n] = $ if j == 1 else k[$]",
    "cost f[2] = $",
    "let k[j in 1..n] = $\nreport k",
    "constraint f[i]: $ <= $",
    "constraint c for all: $ <= $ <= $",
    "rate f[i] = $",
    "conjecture p about f[j]: slope($)",
    "conjecture f[i] about f[j]: response($)",
    "conjecture all: fast(direction = $)",
    "leader v[$]",
    "leader f[$]",
    "start v = $",
    "start q[i] ~ uniform($, $)",
    "search q in [$, $]",
    "rule m(a = $) = g*$",
    "random t ~ choice($..$, size = $)\nreport z = A[t]",
    "player o: y in [$, $]^$\ncost o = sum(y)",
    "let h(j) = $",
    "player o[j in 1..$]: y[k] >= $ for k in 1..$ if $ == j\ncost o = sum(y)",
    "player o[i in 1..20]: y[i]\ncost o[i] = y[i]*$",
]
FORMS = [
    "$ + $",
    "$*$",
    "$/$",
    "$^$",
    "-$",
    "$ @ $",
    "($)'",
    "($)[$]",
    "($)[$, :]",
    "[$, $]",
    "($..$)",
    "u($)",
    "F($)",
    "F($)",
    "F($, $)",
    "F($, $, $)",
    "F($, axis = $)",
    "($ if $ < $ else $)",
    "[$ for j in 1..$]",
    "F($ for j in $..n if j != $)",
    "F($ for j in $)",
    "F(($)[1..$])",
    "[$ for i in 1..2 if $ > $]",
]


def corpus():
    paths = [*bundled_games().values(), *sorted(TESTS.glob("cases/*.game")), *sorted(TESTS.glob("language/golden/*"))]
    texts = [path.read_text("utf-8").partition("\n-----\n")[0] for path in paths if "large" not in path.name]
    return [re.sub("#.*", "", text) for text in texts if text]


def mutated(rng, texts):
    tokens = TOKEN.findall(rng.choice(texts))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(tokens) + 1)
        other = TOKEN.findall(rng.choice(texts))
        start = rng.randrange(len(other))
        pieces = [[], [rng.choice(rng.choice([NUMBERS, SIGNS, WORDS, tokens or SIGNS]))], other[start : start + 12]]
        tokens[at : at + rng.choice([0, 1, 1, 3])] = rng.choices(pieces, [1, 5, 1])[0]
    return "".join(tokens)


def generated(rng):
    def expression(depth):
        if depth == 0 or rng.random() < 0.4:
            return rng.choice([*NUMBERS, *"111222nnnAAxvqqijs"])
        return filled(rng.choice(FORMS).replace("F", rng.choice(FUNCTIONS)), depth - 1)

    def filled(form, depth):
        return re.sub(r"\$", lambda _: expression(depth), form)

    return FRAME + filled(rng.choice(STATEMENTS), rng.choice([1, 2, 3]))


def fuzz(count, seed):
    """How many files gave a game and how many an error; and each file that did neither, with what happened."""
    rng, texts, tally, faults = random.Random(seed), corpus(), Counter(), []
    for number in range(count):
        text, began = generated(rng) if number % 2 else mutated(rng, texts), time.process_time()
        try:
            gamedsl.parse(text)
            tally["games"] += 1
        except gamedsl.GameError as error:
            tally["errors"] += 1
            if not error.diagnostics[0].place or not str(error):
                faults.append((text, "an error without a place"))
        except Exception as error:
            faults.append((text, repr(error)))
        if time.process_time() - began > SLOWEST_ALLOWED:
            faults.append((text, "too slow"))
    return tally, faults


def random_cost(rng, leaves, depth):
    """The same random function as text and, built apart from the parser, in SymPy."""
    if depth == 0:
        return rng.choice(leaves)
    (a, x), (b, y) = random_cost(rng, leaves, depth - 1), random_cost(rng, leaves, rng.randrange(depth))
    name = rng.choice(["sin", "cos", "tanh", "atan", "erf"])
    forms = [
        lambda: (f"({a} + {b})", x + y),
        lambda: (f"({a} - 0.3*{b})", x - 3 * y / 10),
        lambda: (f"({a}*{b})", x * y),
        lambda: (f"({a}/(1 + {b}^2))", x / (1 + y**2)),
        lambda: (f"{name}({a})", getattr(sympy, name)(x)),
        lambda: (f"((1 + {a}^2)^sigmoid({b}))", (1 + x**2) ** (1 / (1 + sympy.exp(-y)))),
        lambda: (f"softplus({a})", sympy.log(1 + sympy.exp(x))),
        lambda: (f"logsumexp([{a}, {b}])", sympy.log(sympy.exp(x) + sympy.exp(y))),
        lambda: (f"norm([{a}, {b}, 1])", sympy.sqrt(x**2 + y**2 + 1)),
        lambda: (f"solve([[0, 1], [2 + {a}^2, {b}]], [1, {a}])[1]", (x - y) / (2 + x**2)),
        lambda: (
            f"(sqrt({a} - 0.1) if {a} > 0.1 else {b})",
            sympy.Piecewise((sympy.sqrt(x - 0.1), x > 0.1), (y, True)),
        ),
        lambda: (f"max({a}, 0.2)", sympy.Piecewise((x, x > 0.2), (0.2, True))),
    ]
    # SymPy cannot evaluate a condition that holds another's undefined branch, so those two forms take leaves only.
    return rng.choice(forms if depth == 1 else forms[:-2])()


def disagreement(seed):
    """The largest relative difference in a random game's gradient between SymPy, the scalar and the array form."""
    import jax

    from gamedsl.compiler.lower import Functions
    from gamedsl.compiler.program import float64, program

    rng = random.Random(seed)
    z, i = sympy.symbols("x q1 q2", real=True), sympy.Symbol("own", real=True)
    leaves = [
        ("x", z[0]),
        ("sum(q)", z[1] + z[2]),
        ("q[2]", z[2]),
        ("(q @ q)", z[1] ** 2 + z[2] ** 2),
        ("c", sympy.S(3) / 4),
    ]
    (single, single_cost), (member, member_cost) = (
        random_cost(rng, leaves, 2),
        random_cost(rng, [*leaves, ("q[i]", i)], 2),
    )
    text = f"param c = 0.75\nplayer p: x\nplayer f[i in 1..2]: q[i]\ncost p = {single}\npayoff f[i] = {member}"
    model = gamedsl.parse(text).model
    costs = [single_cost, *(-member_cost.subs(i, own) for own in z[1:])]
    points = np.random.default_rng(seed).uniform(-1, 1, (3, 3))
    slopes = [cost.diff(own) for cost, own in zip(costs, z, strict=True)]
    exact = np.array([[float(g.subs(zip(z, map(sympy.Float, at), strict=True))) for g in slopes] for at in points])
    gradient, params = Functions(model).gradient, dict(model.params)
    compiled = program(None, gradient, (0, None))
    scalar = compiled(points, params)
    assert compiled.form == "scalar"
    with float64():
        array = np.asarray(jax.jit(jax.vmap(gradient, (0, None)))(points, params))
    return np.max(np.abs([scalar - exact, array - exact]) / (1 + np.abs(exact)))


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:])]
    files, games, seed = [*given, *[100_000, 500, 0][len(given) :]]
    tally, faults = fuzz(files, seed)
    for text, what in {what[:60]: (text, what) for text, what in faults}.values():
        print(f"{what}\n    {text.removeprefix(FRAME)[-300:]!r}")
    print(f"{files:,} files: {tally['games']:,} games, {tally['errors']:,} located errors, {len(faults)} faults")
    worst = np.max([disagreement(seed + number) for number in range(games)], initial=0)
    print(f"{games} random games: SymPy and the two forms differ by at most {worst:.1e}")
    sys.exit(bool(faults) or not worst < 1e-9)

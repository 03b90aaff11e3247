"""Every rule against its formula, written with dense NumPy matrices, on random games."""

import numpy as np
import pytest

import gamedsl
from gamedsl.compiler.program import loop
from gamedsl.dynamics.calls import learner_for
from gamedsl.dynamics.rules import RULES

ALPHA, STEPS = 0.3, 3
FORMS = {"scalar": (2, 1, 2), "array": (150, 3, 120)}


class Dense:
    """f_i = a_i·z + z'B_i z/2 + sin(w_i·z), whose derivatives are known."""

    def __init__(self, sizes, seed, zero_sum=False):
        random, size, count = np.random.default_rng(seed), sum(sizes), len(sizes)
        self.owners = np.repeat(np.arange(count), sizes)
        self.own = self.owners[:, None] == self.owners
        self.a, self.w = random.normal(size=(2, count, size)) / np.sqrt(size)
        square = random.normal(size=(count, size, size)) / np.sqrt(size) / 4
        self.B = square + square.transpose(0, 2, 1) + [np.diag(3.0 * (self.owners == i)) for i in range(count)]
        if zero_sum:
            self.a[1], self.w[1], self.B[1] = -self.a[0], -self.w[0], -self.B[0]
        self.start, self.rates = random.normal(size=size), random.uniform(0.05, 0.15, count)
        lines = [f"player p{i}: x{i} in R^{length}" for i, length in enumerate(sizes)]
        lines.append(f"let z = concat({', '.join(f'x{i}' for i in range(count))})")
        params = {}
        for i in range(count):
            lines += [f"param a{i} = 0", f"param w{i} = 0", f"param B{i} = 0"]
            lines.append(f"cost p{i} = dot(a{i}, z) + dot(z, B{i} @ z)/2 + sin(dot(w{i}, z))")
            params |= {f"a{i}": self.a[i], f"w{i}": self.w[i], f"B{i}": self.B[i]}
        self.game = gamedsl.parse("\n".join(lines), **params)

    def gradients(self, z):
        return self.a + self.B @ z + np.cos(self.w @ z)[:, None] * self.w

    def g(self, z):
        return self.gradients(z)[self.owners, np.arange(len(z))]

    def J(self, z):
        hessians = self.B - np.sin(self.w @ z)[:, None, None] * self.w[:, :, None] * self.w[:, None]
        return hessians[self.owners, np.arange(len(z))]

    def through(self, z, slopes, gradients=None):
        """Σ_j L_ijᵀ D_j f_i, where column e of `slopes` is how the others move with entry e."""
        gradients = self.gradients(z) if gradients is None else gradients
        return np.einsum("ej,je->e", gradients[self.owners], slopes * ~self.own)

    def v(self, name, z, rates):
        g, J, eye = self.g(z), self.J(z), np.eye(len(z))
        Jo, A = J * ~self.own, (J - J.T) / 2
        chi, v0 = self.through(z, Jo), g - ALPHA * Jo @ g
        match name:
            case "implicit":
                return g + self.through(z, -np.linalg.solve(J * self.own + 0.2 * eye, Jo))
            case "altgrad":
                for player in range(len(self.a)):
                    g = np.where(self.owners == player, self.g(z - rates * g * (self.owners < player)), g)
                return g
            case "exact_lola":
                ahead = [self.gradients(z - ALPHA * g * (self.owners != i))[i] for i in range(len(self.a))]
                return np.array(ahead)[self.owners, np.arange(len(z))] + self.through(z, -ALPHA * Jo, np.array(ahead))
            case "sos":
                s = -ALPHA * chi @ v0
                p = min(1 if s >= 0 else min(1, -0.001 * v0 @ v0 / s), g @ g if np.linalg.norm(g) < 0.1 else 1)
                return v0 - p * ALPHA * chi
            case "stackelberg":
                first, slopes = self.owners == 0, np.zeros_like(J)
                slopes[np.ix_(~first, first)] = -np.linalg.solve(J[np.ix_(~first, ~first)], J[np.ix_(~first, first)])
                return g + self.through(z, slopes)
            case "lss":
                return (g + J.T @ np.linalg.solve(J.T @ J + 1e-4 * (1 - np.exp(-g @ g)) * eye, J.T @ g)) / 2
        return {
            "simgrad": g,
            "lola": g - ALPHA * chi,
            "lookahead": v0,
            "taylor_lola": v0 - ALPHA * chi,
            "sga": g + np.sign((g @ J.T @ g) * (g @ A @ J.T @ g) / len(z) + 0.1) * A.T @ g,
            "consensus": g + ALPHA * J.T @ g,
            "cgd": np.linalg.solve(eye + Jo * rates, g),
            "extragradient": self.g(z - rates * g),
        }[name]

    def run(self, name):
        z, rates, previous, m = self.start, self.rates[self.owners], self.g(self.start), 0
        for _ in range(STEPS):
            m = 0.8 * np.exp(0.4j) * m + self.g(z)
            remembered = {"momentum": m.real, "optimistic": 2 * self.g(z) - previous}
            z, previous = z - rates * (remembered[name] if name in remembered else self.v(name, z, rates)), self.g(z)
        return z


CALLS = [
    *("simgrad", "altgrad", "sga", "cgd", "extragradient", "optimistic", "lss", "stackelberg"),
    *(f"{name}({ALPHA})" for name in ("lola", "lookahead", "taylor_lola", "exact_lola", "consensus")),
    *(f"sos(alpha={ALPHA}, a=0.001)", "implicit(eta=0.2)", "momentum(0.8, phase=0.4)"),
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
def test_rule_takes_the_steps_of_its_formula(call, form):
    name = call.partition("(")[0]
    for seed in range(2):
        dense = Dense(FORMS[form][::2] if name == "lss" else FORMS[form], seed, zero_sum=name == "lss")
        learner, setting = learner_for(dense.game.checked, call, dense.rates)
        steps = loop(learner.key("test"), learner.step)
        ended = steps(learner.init(dense.start[None]), setting, STEPS)
        np.testing.assert_allclose(ended.x[0], dense.run(name), rtol=1e-7, atol=1e-9)
        assert steps.form == form


def test_the_formulas_cover_every_rule():
    tested = {RULES[call.partition("(")[0]].direction for call in [*CALLS, "best_response"]}
    assert tested == {rule.direction for rule in RULES.values()}


def test_best_response_jumps_over_a_hill_and_stops_at_a_bound():
    game = gamedsl.parse("player a: x\nplayer b: y in [0, 1]\ncost a = (x^2 - 1)^2 + x*y\ncost b = (y - 3*x)^2")
    end = game.run("best_response", start={"x": 1, "y": 0.5}, steps=1, tol=0)[0].actions
    assert [end["x"], end["y"]] == pytest.approx([np.roots([4, 0, -4, 0.5]).min(), 1], abs=1e-9)

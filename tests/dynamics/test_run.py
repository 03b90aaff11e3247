import jax
import numpy as np
import pytest

import gamedsl
from gamedsl import limits, progress
from gamedsl.compiler.program import compile_count
from gamedsl.dynamics import driver
from gamedsl.dynamics.run import plan

SPIRAL = """
param damping = 0
param scale = 1
param centre = 0
player a: x
player b: y
cost a = scale*(damping*(x - centre)^2/2 + (x - centre)*y)
cost b = scale*(damping*y^2/2 - (x - centre)*y)
"""
START = {"x": 1, "y": 1}


@pytest.fixture(scope="module")
def spiral():
    return gamedsl.parse(SPIRAL)


@pytest.mark.parametrize(
    ("damping", "status"), [(1, "converged"), (0.05001, "running"), (0.05012562893380045, "cycle"), (0, "diverged")]
)
def test_a_slow_spiral_is_no_cycle(spiral, damping, status):
    """At the rate 0.1 the radius is constant when (1 − damping/10)² + 1/100 = 1."""
    assert spiral.with_params(damping=damping).run(rate=0.1, steps=5000, start=START)[0].status == status


@pytest.mark.parametrize(("damping", "scale", "centre"), [(1, 1e8, 1e-6), (1, 1e-8, 1e6), (0.03, 1, 1)])
def test_the_default_rate_converges_at_any_scale(spiral, damping, scale, centre):
    runs = spiral.with_params(damping=damping, scale=scale, centre=centre).run()
    assert runs.by_rule[0].rate_chosen and runs[0].status == "converged"
    assert runs[0].actions["x"] == pytest.approx(centre, rel=1e-4)


def test_a_start_at_the_equilibrium_has_converged(spiral):
    assert spiral.run(start={"x": 0, "y": 0})[0].status == "converged"


def test_the_default_rate_sees_past_a_pole_and_unlike_scales():
    game = gamedsl.parse("param k = 1\nplayer a: x >= 0\nplayer b: y\npayoff a = log(x) - x/10\ncost b = k*(y - x)^2")
    for scale, start in ((0.01, 0.01), (1e8, 5)):
        end = game.with_params(k=scale).run(start={"x": start})[0]
        assert end.status == "converged" and end.actions["y"] == pytest.approx(10)


def test_a_field_that_has_faded_is_no_convergence(case):
    runs = case("polynomial").run(rate=0.01, steps=200, starts={"x": [60, 400], "y": [60, 400]})
    assert list(runs.status) == ["running", "running"]


def test_saturating_logits_converge_but_not_while_leaving_a_bound():
    game = gamedsl.parse("player a: p in [0, 1] via logits\npayoff a = p")
    runs = game.run(rate=10, steps=20_000, starts={"p": [0.5, 1e-12]})
    assert list(runs.status) == ["converged", "running"] and runs.actions["p"][0] > 0.9999


def test_a_bad_start_spoils_no_other():
    runs = gamedsl.parse("player a: x\ncost a = (x^2 - 1)^2").run(rate=0.05, starts={"x": [2, 100, -0.5, 0.5]})
    assert list(runs.status) == ["converged", "diverged", "converged", "converged"]
    assert [(group.status, group.members.tolist()) for group in runs.by_rule[0].groups][:2] == [
        ("converged", [0, 3]),
        ("converged", [2]),
    ]


def test_a_batch_ends_alike_when_it_goes_in_parts(spiral, monkeypatch):
    game = spiral.with_params(damping=1)
    whole = game.run(rate=0.1, starts=11)
    monkeypatch.setattr(driver, "ENTRIES_AT_ONCE", 10)
    assert game.run(rate=0.1, starts=11).to_dict() == whole.to_dict()


def test_steps_and_history_are_exact(spiral):
    game = spiral.with_params(damping=1)
    run = game.run(rate=0.1, start=START, every=50)[0]
    assert run.history.step.tolist() == [*range(0, run.steps, 50), run.steps]
    exact = (1 + 1j) * (0.9 + 0.1j) ** run.history.step
    np.testing.assert_allclose(run.history.actions["x"] + 1j * run.history.actions["y"], exact)


def test_a_long_history_is_thinned(spiral, monkeypatch):
    monkeypatch.setattr(limits, "HISTORY_ENTRIES", 40)
    runs = spiral.run(rate=0.001, steps=100, every=1)
    assert runs[0].history.step.tolist() == [*range(0, 100, 16), 100] and "one step in 16" in runs.to_dict()["notes"][0]


def test_an_interrupt_returns_what_there_is(spiral):
    def interrupt(*_):
        raise KeyboardInterrupt

    with progress.listening(interrupt):
        runs = spiral.run(["simgrad", "sos"], rate=1e-3, steps=10**12, start=START)
    assert runs.interrupted and runs.steps.tolist() == [1] and runs[0].actions["x"] == 0.999


def test_other_numbers_compile_nothing(spiral):
    spiral.run("lola", rate=0.1, steps=3, tol=0)
    before = compile_count()
    spiral.with_params(damping=2).run("lola(alpha=0.3)", rate=0.2, steps=7, tol=0)
    assert compile_count() == before


def test_draws_are_fresh_and_do_not_depend_on_the_batch():
    game = gamedsl.parse("random k ~ normal(3, 2)\nplayer a: x\ncost a = (x - k)^2/2\nrate a = 1/step")
    (whole,) = plan(game.checked, starts=400, steps=25, tol=0, noise=1.5)
    means = whole.drive().state.x[:, 0]
    assert (means.mean(), means.std()) == pytest.approx((3, np.hypot(2, 1.5) / 5), abs=0.06)
    np.testing.assert_allclose(whole.drive(slice(100, 300)).state.x[:, 0], means[100:300], rtol=1e-13)


def test_adam_takes_its_textbook_steps(spiral):
    z, mean, square = np.ones(2), 0, 0
    for step in (1, 2, 3):
        g = np.array([z[1], -z[0]])
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
        z = z - 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(
        spiral.run(optimizer="adam", rate=0.1, steps=3, tol=0, start=START).by_rule[0].final.z[0], z
    )


@pytest.mark.parametrize(
    ("name", "equilibrium"),
    [
        ("river_basin", [21.14480, 16.02785, 2.725963]),
        ("one_leader", [6, 2, 2]),
        ("human_machine_consistent", [0.276451954738, 0.373426064283]),
    ],
)
def test_the_defaults_learn_the_equilibrium(case, name, equilibrium):
    runs = case(name).run()
    assert runs[0].status == "converged"
    np.testing.assert_allclose(runs.by_rule[0].final.z[0], equilibrium, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "equilibrium"),
    [
        ("player a: x\ncost a = (x - 1e6)^2", [1e6]),
        ("player a: x in simplex(3)\ncost a = dot(x, [1, 2, 10]*x + [7, 7, 12])", [2 / 3, 1 / 3, 0]),
        ("player a: x in R^2\ncost a = sum((x - [3, 2])^2)\nconstraint a: sum(x) <= 3", [2, 1]),
    ],
)
def test_adam_arrives_from_afar_on_a_simplex_and_at_a_constraint(text, equilibrium):
    runs = gamedsl.parse(text).run(optimizer="adam")
    assert runs[0].status == "converged" and runs.outcome.z[0] == pytest.approx(equilibrium, rel=1e-5)


@pytest.mark.parametrize(("cost", "status"), [("(x - 1e9)^2/2e9", "running"), ("-x", "diverged")])
def test_a_far_goal_is_no_divergence(cost, status):
    assert gamedsl.parse(f"player a: x\ncost a = {cost}").run(rate=1, steps=3000)[0].status == status


def test_path_angle(spiral):
    run = spiral.run(rate=0.1, steps=5, tol=0, start=START, path_angle=True)[0]
    line = (1 + 1j) * ((1 + 0.1j) ** 5 - 1)
    points = 1 + 1j + run.path.t * line
    np.testing.assert_allclose(run.path.norm, np.abs(points))
    np.testing.assert_allclose(run.path.angle, np.cos(np.angle(1j * points / line)))


def test_a_rule_works_under_the_users_transformations(spiral):
    def final(x, rate):
        rule, actions = spiral.rule("optimistic", rate=rate), {"x": x, "y": 1.0}
        return jax.lax.fori_loop(0, 2, lambda _, pair: rule.step(*pair), (actions, rule.init(actions)))[0]["x"]

    slopes = jax.jit(jax.vmap(jax.grad(final, (0, 1)), (0, None)))(np.array([1.0, 2.0]), 0.1)
    # After two steps x is x − 2·rate − 2·rate²·x.
    np.testing.assert_allclose(slopes, [[0.98, 0.98], [-2.4, -2.8]], rtol=1e-5)


def test_the_users_own_pair_runs_beside_ours(spiral):
    def decay(actions, state):
        return {name: value * state["factor"] for name, value in actions.items()}, state

    runs = spiral.run([(lambda actions: {"factor": 0.5}, decay), "simgrad"], rate=0.1, steps=3, tol=0, start=START)
    assert [run.rule for run in runs] == ["decay", "simgrad"] and runs[0].actions["x"] == 0.125


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "lolla"}, "Did you mean `lola`"),
        ({"rule": "lola(beta=1)"}, "no argument `beta`"),
        ({"rule": "momentum"}, "needs `beta`"),
        ({"rule": "lss"}, "zero-sum"),
        ({"rule": 3}, "init/step pair"),
        ({"rate": -1}, "positive"),
        ({"steps": 2.5}, "whole number"),
        ({"step": 3}, "Did you mean `steps`"),
        ({"starts": 0}, "whole number"),
        ({"starts": {"x": [1, 2], "y": [1, 2, 3]}}, "same number of rows"),
        ({"optimizer": "adamw"}, "Did you mean `adam`"),
    ],
)
def test_a_bad_call_says_what_is_wrong(spiral, options, message):
    with pytest.raises(gamedsl.GameError, match=message):
        spiral.with_params(damping=1).run(**options)


@pytest.mark.parametrize("rule", ["lookahead", "sos", "sga", "consensus", "cgd"])
def test_corrections_keep_an_equilibrium_on_bounds(rule):
    """The third column is dominated, and the other two make each player's payoffs equal. z would like to be 2."""
    game = gamedsl.parse("""
        player row: p in simplex(2)
        player col: q in simplex(3), z in [0, 1]
        let f = p @ [[3, -1, -5], [-2, 1, -4]] @ q - (z - 2)^2 + (z - 1)*p[1]/2
        cost row = f
        payoff col = f
    """)
    run = game.run(rule, rate=0.05)[0]
    assert run.status == "converged"
    assert np.hstack(list(run.actions.values())) == pytest.approx([3 / 7, 4 / 7, 2 / 7, 5 / 7, 0, 1], abs=1e-6)


def test_a_start_beside_a_pole_converges_by_default():
    contest = gamedsl.parse("player a[i in 1..2]: x[i] >= 0\npayoff a[i] = x[i]/sum(x) - x[i]")
    runs = contest.run(starts={"x": [[1e-8, 1e-8], [1e-4, 1e-5], [1, 2]]})
    assert set(runs.status) == {"converged"}
    assert runs.actions["x"] == pytest.approx(0.25, abs=1e-6)


def test_a_system_that_krylov_methods_cannot_solve_gives_no_step():
    """I + J_o α is singular at α = 1, and g is not in its range."""
    game = gamedsl.parse("player a: x in R^60\nplayer b: y in R^60\ncost a = dot(x, y) + sum(x)\ncost b = dot(x, y)")
    singular, regular = game.run(["cgd(alpha=1)", "cgd(alpha=0.5)"], rate=1, steps=1, tol=0, start={"x": 0, "y": 0})
    assert singular.status == "diverged"
    assert regular.actions["x"] == pytest.approx(-4 / 3)


CONTEST = "param prize = 1\nplayer f[i in 1..2]: x[i] >= 0\npayoff f[i] = prize*x[i]/sum(x) - x[i]"


@pytest.mark.parametrize(("prize", "rule"), [(1e-3, "simgrad"), (1e6, "simgrad"), (1e6, "optimistic")])
def test_the_defaults_arrive_though_the_slope_changes_on_the_way(prize, rule):
    run = gamedsl.parse(CONTEST, prize=prize).run(rule)[0]
    assert (run.status, run.rate) == ("converged", None)
    assert run.actions["x"] == pytest.approx(prize / 4, rel=1e-6)


def test_the_default_rates_do_not_depend_on_the_players_units():
    game = gamedsl.parse("""
        player a: x
        player b: y
        let u = x/1000 - 2
        let w = 1000*y - 3
        cost a = u^2 + u*w
        cost b = w^2 - u*w
    """)
    run = game.run()[0]
    assert run.status == "converged" and (run.actions["x"], run.actions["y"]) == pytest.approx((2000, 0.003))


def test_a_falling_rate_waits_for_the_slowest_player():
    game = gamedsl.parse("""
        random demand ~ uniform(0, 100)
        player vendor: x in [0, 200]
        player copier: y
        payoff vendor = 4*min(x, demand) - x
        cost copier = (y - x)^2
    """)
    assert game.run(start={"x": 130})[0].actions["x"] == pytest.approx(75, abs=2)


def test_logits_thrown_past_rounding_have_not_converged():
    game = gamedsl.parse("player a: p in [0, 1] via logits\ncost a = (p - 0.5)^2")
    assert game.run(rate=1e5, steps=200, start={"p": 0.2})[0].status == "running"


def test_a_field_that_flips_its_sign_has_no_zero():
    game = gamedsl.parse("player a: x\ncost a = abs(x - 1)")
    assert set(game.run(rate=1e-20, steps=20, starts={"x": [1 - 1e-6, 1 + 1e-6]}).status) == {"running"}


def test_best_replies_that_differ_by_rounding_have_converged():
    game = gamedsl.parse("""
        player a: x in R^2
        player b: y in R^2
        cost a = sum((x - y - [1, 0])^2)
        cost b = sum((y - 2)^2)
        constraint a: sum(x) == 1
        constraint b: sum(y^2) <= 2
    """)
    runs = game.run("best_response", starts=4)
    assert set(runs.status) == {"converged"}
    np.testing.assert_allclose(runs.outcome.z, [[1, 0, 1, 1]] * 4, atol=1e-7)


def test_lss_converges_in_the_logits_of_simplices():
    game = gamedsl.parse("""
        player a: p in simplex(2) via logits
        player b: q in simplex(2) via logits
        let f = (p[1] - 0.5)*(q[1] - 0.5) + sum(p*log(p)) - sum(q*log(q))
        cost a = f
        payoff b = f
    """)
    run = game.run("lss", rate=1, steps=500, tol=0)[0]
    assert np.hstack(list(run.actions.values())) == pytest.approx(0.5, abs=1e-12)


def test_a_rule_refuses_a_state_that_is_not_its_own(spiral):
    for state in None, spiral.rule("optimistic", rate=0.1).init(START):
        with pytest.raises(gamedsl.GameError, match="other than a state of `sos`"):
            spiral.rule("sos", rate=0.1).step(START, state)

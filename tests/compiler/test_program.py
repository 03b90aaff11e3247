"""Programs and loops in both forms, against NumPy and JAX, and the cache that keeps them."""

import os
import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiler.test_unroll import CASES, FLOATS, example
from jax.extend.random import threefry_2x32
from scipy.stats import kstest

from gamedsl.compiler import cache, emit, kernels, threefry
from gamedsl.compiler.program import compile_count, float64, loop, program, resident
from gamedsl.compiler.tape import FUNCTIONS, TooLarge


class State(NamedTuple):
    x: np.ndarray
    count: np.ndarray
    odd: np.ndarray
    rate: np.ndarray


def step(state, shared):
    return State(state.x - state.rate * (shared["A"] @ state.x), state.count + 1, ~state.odd, state.rate)


@pytest.fixture(params=["fused", "plain", "array"])
def form(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(emit, "fuses", lambda device: False)
    if request.param == "array":
        for kind, budget in kernels.BUDGETS.items():
            monkeypatch.setitem(kernels.BUDGETS, kind, budget._replace(channels=0))
    return "array" if request.param == "array" else "scalar"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GAMEDSL_CACHE_DIR", str(tmp_path))
    return tmp_path / "programs"


def test_xla_still_fuses_a_reduction_as_we_expect():
    assert emit.fuses(jax.devices("cpu")[0])


@pytest.mark.parametrize("name", ["functions", "not finite", "integers", "linear"])
def test_the_scalar_form_computes_what_jax_does(name, monkeypatch):
    monkeypatch.setitem(kernels.BUDGETS, "once", kernels.BUDGETS["once"]._replace(free_channels=200))
    monkeypatch.setattr(emit, "STAGE_SIZE", 150 if name == "linear" else 40)
    x, a, i = map(np.array, zip(*map(example, range(9)), strict=True))
    compiled = program(None, CASES[name], (0, None, 0))
    found = compiled(x, a[0], i)
    with float64():
        expected = jax.jit(jax.vmap(CASES[name], (0, None, 0)))(x, a[0], i)
    assert compiled.form == "scalar"
    for mine, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(mine, np.asarray(theirs), rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_right_in_vector_registers(name):
    x = np.concatenate([np.linspace(-5, 5, 119), [0, 1e-9, 30, -30, 800, -800, np.inf, -np.inf, np.nan]])
    with np.errstate(all="ignore"):
        expected = [FLOATS[name](value) for value in x]
    np.testing.assert_allclose(program(None, emit.LAX[name], (0,))(x), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["log", "log1p", "sin", "cos", "tan"])
def test_a_loops_own_functions_agree_with_the_c_library(name):
    sizes = np.concatenate([np.geomspace(1e-300, 1e8, 500), np.linspace(0, 7, 500), 1 + np.geomspace(1e-16, 0.1, 30)])
    x = np.concatenate([sizes, -sizes, np.pi / 2 * np.arange(9), [-1, np.inf, -np.inf, np.nan]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            loop(None, lambda x, _: emit.LAX[name](x))(x, (), 1), getattr(np, name)(x), rtol=1e-15
        )


def test_a_loops_own_power_agrees_with_the_c_library():
    bases = [0, 1e-9, 0.3, 1, 2, 1e5, np.inf, np.nan, -0.3, -1, -2]
    x, y = (grid.ravel() for grid in np.meshgrid(bases, [0, 0.3, -0.7, 1, 2, 3, -3, np.nan]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            loop(None, lambda xy, _: (xy[0] ** xy[1], xy[1]))((x, y), (), 1)[0], x**y, rtol=2e-14
        )


def test_draws_are_jaxs_hash_in_every_form(form):
    key, steps = np.array([7, 2**32 - 1], np.uint32), np.array([0, 1, 2**32 - 1], np.uint32)
    drawn = program(None, lambda key, step: threefry.standard(key, step, 5, (2,), normal=False), (None, 0))
    words = [threefry_2x32(key, np.array([step, step, 5, 6], np.uint32))[:2] for step in steps]
    np.testing.assert_array_equal(drawn(key, steps), (np.array(words) + 0.5) / 2**32)
    assert drawn.form == form


def test_normal_draws_are_normal():
    drawn = program(None, lambda key, step: threefry.standard(key, step, 0, (2,), normal=True), (None, 0))
    x = drawn(np.zeros(2, np.uint32), np.arange(20_000, dtype=np.uint32))
    assert kstest(x.ravel(), "norm").pvalue > 0.01 and abs(np.corrcoef(x.T)[0, 1]) < 0.02


def test_every_stage_of_a_wide_tape_has_few_enough_channels(monkeypatch):
    def mixed(x):
        for _ in range(3):
            x = x * jnp.roll(x, 1) + x.sum()
        return x

    def counted(code, writes, varying, *rest):
        reads = {operand for instruction in code.values() for operand in instruction.operands} & varying.keys()
        channels.append(len(reads) + len(writes))
        return one_loop(code, writes, varying, *rest)

    channels, one_loop, x = [], emit._one_loop, np.linspace(0, 0.1, 60).reshape(3, 20)
    monkeypatch.setattr(emit, "_one_loop", counted)
    monkeypatch.setattr(emit, "CHANNELS", 30)
    with float64():
        np.testing.assert_allclose(program(None, mixed, (0,))(x), jax.vmap(mixed)(x), rtol=1e-13)
    assert len(channels) > 2 and max(channels) <= 30


def test_one_kernel_serves_every_batch_size(form):
    compiled = program(None, lambda p, x: {"y": p["a"] * x, "big": x[0] > 5, "one": 1.0, "x": x}, (None, 0))
    before = compile_count()
    for rows in 0, 1, 128, 300:
        x = np.arange(2.0 * rows).reshape(rows, 2)
        found = compiled({"a": 0.1, "unused": np.eye(2)}, x)
        for name, expected in {"y": 0.1 * x, "big": x[:, 0] > 5, "one": np.ones(rows), "x": x}.items():
            np.testing.assert_array_equal(found[name], expected, strict=True)
            assert found[name].flags.writeable
    assert (compiled.form, compile_count()) == (form, before + 1)
    assert not jax.config.jax_enable_x64


def test_an_unbatched_call(form):
    assert program(None, lambda x, y: x @ y, (None, None))(np.array([1e17, 1.0]), np.array([0.0, 0.1])) == 0.1


def test_the_order_of_additions_is_kept():
    assert not program(None, lambda x, y: (x + y) - y, (0, 0))(np.ones(200), np.full(200, 1e17)).any()


@pytest.mark.parametrize("rows", [1, 700])
def test_a_loop_takes_the_steps_asked_for(form, rows):
    random = np.random.default_rng(0)
    a, x, rates = np.array([[0.1, 1], [-1, 0.2]]), random.normal(size=(rows, 2)), random.uniform(0, 0.01, rows)
    looped, before = loop(None, step), compile_count()
    for steps in 0, 3, 5001:
        end = looped(State(x, np.zeros(rows, int), np.zeros(rows, bool), rates), {"A": a}, steps)
        maps = np.linalg.matrix_power(np.eye(2) - rates[:, None, None] * a, steps)
        np.testing.assert_allclose(end.x, np.einsum("rij,rj->ri", maps, x), atol=1e-10)
        assert (end.count == steps).all() and (end.odd == steps % 2).all() and (end.rate == rates).all()
    assert (looped.form, compile_count()) == (form, before + 1)


def test_large_functions_take_the_array_form():
    random = np.random.default_rng(0)
    a, x = random.normal(size=(300, 300)), random.normal(size=(40, 300))
    compiled = program(None, lambda a, x: a @ x, (None, 0))
    np.testing.assert_allclose(compiled(resident(a), x), x @ a.T, atol=1e-11)
    assert compiled.form == "array"


SCRIPT = """
import jax, numpy as np
from gamedsl.compiler import linear
from gamedsl.compiler.program import compile_count, loop, program

solved = program(("solve",), lambda a: linear.solve(a, a[:, 0]), (None,))(np.eye(80) + 1)
halved = loop(("halve",), lambda x, rate: x * rate + 1)(np.zeros(1000), 0.5, 100_000)
assert np.allclose(solved, np.eye(80)[0]) and (halved == 2).all()
print(compile_count())
"""


def test_a_second_process_compiles_nothing_on_any_device(folder):
    environment = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SCRIPT]
    runs = [subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120) for _ in range(2)]
    assert [(run.stdout, run.stderr) for run in runs] == [("3\n", ""), ("0\n", "")]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-3], lambda data: data.replace(b"old", b"bad")]
)
def test_a_damaged_entry_is_rebuilt(folder, damage):
    assert [cache.cached(("key",), lambda value=value: value) for value in ("old", "new")] == ["old", "old"]
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.cached(("key",), lambda value=value: value) for value in ("new", "newer")] == ["new", "new"]


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    folder.write_text("a file where the folder should be")
    assert [cache.cached(("key",), lambda value=value: value) for value in (1, 2)] == [1, 2]


def test_the_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 20_000)
    for number in range(50):
        cache.cached((number,), lambda: bytes(1000))
    assert 15_000 < sum(entry.stat().st_size for entry in folder.iterdir()) <= 22_000


def test_tapes_and_refusals_are_kept(folder):
    assert cache.cached_tape(("sine",), jnp.sin, np.zeros(2)) == cache.cached_tape(("sine",), None, np.ones(2))
    for function in jnp.sin, None:
        with pytest.raises(TooLarge):
            cache.cached_tape(("sine",), function, np.zeros(10**5))


def random_step(seed):
    """Outputs that are constants, copies, repeats and dead ends, as folding leaves them."""
    random = np.random.default_rng(seed)
    size, picks = random.integers(1, 7), random.integers(0, 100, (40, 3))

    def step(state, shared):
        values = [0.0, 0.5, *state, *shared[: seed % 9]]
        for operation, a, b in picks[: 3 * (seed % 4)]:
            combine = (jnp.add, jnp.subtract, jnp.maximum, lambda a, b: jnp.sin(a * b))[operation % 4]
            values.append(combine(values[a % len(values)], values[b % len(values)]))
        return jnp.array([values[k % len(values)] for k in picks[-size:, 0]])

    return step, random.normal(size=(1 if seed % 5 == 0 else 130, size)), random.normal(size=8)


@pytest.mark.parametrize("seed", range(8))
def test_degenerate_tapes_survive_fusion(seed):
    step, state, shared = random_step(seed)
    with float64():
        batched = jax.jit(jax.vmap(step, (0, None)))
        once = batched(state, shared)
        thrice = batched(batched(once, shared), shared)
    np.testing.assert_allclose(program(None, step, (0, None))(state, shared), once, atol=1e-12)
    np.testing.assert_allclose(loop(None, step)(state, shared, 3), thrice, atol=1e-12)


def test_a_loop_with_a_constant_result_and_more_inputs_than_results():
    def step(state, _):
        x, y, _, c = state
        return jnp.array([0.0, y - c * x, abs(x) / abs(y), c])

    np.testing.assert_array_equal(loop(None, step)(np.full((200, 4), 2.0), (), 2), np.tile([0, -2.0, 0, 2], (200, 1)))


def test_a_cost_and_its_negation_share_their_matrix_products():
    def both(a, x):
        return [jax.grad(lambda x, weight=weight: weight * (x @ a @ jnp.cos(x)))(x) for weight in (1.0, -3.0)]

    random = np.random.default_rng(0)
    a, x, compiled = random.normal(size=(120, 120)), random.normal(size=120), program(None, both, (None, None))
    gradient = a @ np.cos(x) - (x @ a) * np.sin(x)
    np.testing.assert_allclose(compiled(a, x), [gradient, -3 * gradient], atol=1e-11)
    (kernel,) = compiled.kernels.values()
    assert kernel.executable.run.as_text().count(" dot(") == 2

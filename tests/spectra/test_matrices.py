"""The theorems about block matrices, on random ones."""

import numpy as np
import pytest

from gamedsl.spectra import blocks, rates


def random_game(seed, sign=None):
    """A Jacobian with symmetric diagonal blocks, and J21 = sign·J12ᵀ if a sign is given."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(1, 5, 2)
    own = [rng.normal(size=(n, n)) for n in (first, second)]
    a, d = (m + m.T + rng.uniform(0, 5) * np.eye(len(m)) for m in own)
    cross = 2 * rng.normal(size=(first, second))
    back = 2 * rng.normal(size=(second, first)) if sign is None else sign * cross.T
    return np.block([[a, cross], [back, d]]), np.arange(first + second) >= first


@pytest.mark.parametrize(("sign", "kind"), [(-1, "zero-sum"), (1, "potential"), (None, "general")])
def test_the_bounds_hold_the_numerical_range_which_holds_the_spectrum(sign, kind):
    for seed in range(100):
        jacobian, second = random_game(seed, sign)
        bounds, eigenvalues = blocks.bounds(jacobian, second), np.linalg.eigvals(jacobian)
        samples = blocks.numerical_range(jacobian, second, seed, samples=50)
        assert bounds.kind == kind
        assert np.abs(samples[:, None] - eigenvalues).min(axis=0).max() < 1e-7
        assert bounds.real[0] - 1e-7 <= samples.real.min() and samples.real.max() <= bounds.real[1] + 1e-7
        assert np.abs(samples.imag).max() <= bounds.imaginary + 1e-7
        if kind == "zero-sum":
            turning = samples[np.abs(samples.imag) > 1e-6].real
            assert np.all((bounds.complex_real[0] - 1e-7 <= turning) & (turning <= bounds.complex_real[1] + 1e-7))


def test_the_potential_bound_is_attained_by_two_scalars():
    jacobian = np.array([[1.0, 2.0], [2.0, 5.0]])
    assert blocks.bounds(jacobian, np.array([False, True])).real == pytest.approx(np.linalg.eigvalsh(jacobian))


def test_tau_star_agrees_with_a_fine_scan():
    ratios, kinds = np.geomspace(1e-4, 1e5, 1000), set()
    for seed in range(120):
        jacobian, second = random_game(seed, -1 if seed % 2 else None)
        scaled = np.where(second[:, None], ratios[:, None, None], 1) * jacobian
        unstable = np.linalg.eigvals(scaled).real.min(axis=1) <= 0
        found = rates.tau_star(jacobian, second)
        kinds.add(found if not found else "positive")
        if unstable[-1]:
            assert found is None
        else:
            assert found == pytest.approx(ratios[unstable].max(initial=0), rel=0.03, abs=1e-4)
    assert kinds == {None, 0, "positive"}


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize("copies", [1, 16])
def test_tau_star_has_its_closed_form_at_any_scale_and_size(scale, copies):
    jacobian = np.kron([[-1, 3], [-3 * scale, 2 * scale]], np.eye(copies))
    assert rates.tau_star(jacobian, np.arange(2 * copies) >= copies) == pytest.approx(0.5 / scale, rel=1e-9)


def test_bisection_finds_the_formula_for_plain_steps():
    eigenvalues = np.array([1 + 3j, 1 - 3j, 4])
    limit = rates.first_failing_rate(lambda rate: np.abs(1 - rate * eigenvalues).max(), 1.0)
    assert limit == pytest.approx(0.2) == rates.max_rate(eigenvalues)


def test_tau_star_of_a_badly_conditioned_slow_player():
    jacobian = np.array([[-1, 0, 1], [0, 1e-9, 0], [-1, 0, 0.5]])
    assert rates.tau_star(jacobian, np.array([False, False, True])) == pytest.approx(2)

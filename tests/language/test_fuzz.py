"""A seeded part of benchmarks/fuzz.py."""

import fuzz
import pytest


def test_every_file_gets_a_game_or_a_located_error():
    tally, faults = fuzz.fuzz(1500, seed=1)
    assert not faults
    assert tally["games"] > 50 and tally["errors"] > 50


@pytest.mark.parametrize("seed", range(8))
def test_both_forms_agree_with_sympy(seed):
    assert fuzz.disagreement(seed) < 1e-9

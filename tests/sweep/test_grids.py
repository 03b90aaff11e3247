"""Grids and their clusters."""

import csv

import numpy as np
import pytest

import gamedsl
from gamedsl import progress
from gamedsl.sweep import chunks, runs
from gamedsl.sweep.cluster import local_cluster

CUSP = {"c": (-1, 1), "k": (-1, 2)}


def test_a_grid_counts_the_roots_of_the_cusp(case):
    result = case("fold").sweep(**CUSP, points=30)
    c, k = np.meshgrid(*(axis.values for axis in result.grid.axes), indexing="ij")
    three = 4 * k**3 > 27 * c**2
    assert (result.counts("equilibrium") == np.where(three, 3, 1)).all()
    assert (result.counts(stability="unstable") == three).all()


def test_batched_samples_agree_with_solve():
    game = gamedsl.parse("""
        param tilt = [0, 1]
        param cap = 2
        param half = cap/2
        player p1: x in [-2, half]
        player p2: y
        cost p1 = (x^2 - 1)^2 + tilt[1]*x
        cost p2 = (y - tilt[2]*x)^2
        constraint limit for p2: y >= -0.9
        report price = multiplier(limit)
    """)
    for sample in game.sweep({"tilt[1]": "-2..2"}, cap=(1, 3), points=10).samples[::11]:
        expected = game.with_params(tilt=[sample.params["tilt[1]"], 1], cap=sample.params["cap"]).solve().points
        assert len(sample.points) == len(expected)
        for point, other in zip(sample.points, expected, strict=True):
            row, other_row = point.record(), other.record()
            for name in row.keys() - {"proved", "residual"}:
                assert row[name] == pytest.approx(other_row[name], abs=1e-6), name
            assert point.eigenvalues == pytest.approx(other.eigenvalues)


def test_an_action_without_effect_does_not_stop_the_batch(monkeypatch):
    monkeypatch.delattr(chunks, "solve")
    game = gamedsl.parse("param c = 1\nplayer p: x >= 0\nplayer q: y\ncost p = x^2\ncost q = (y - c)^2 + x*y")
    for sample in game.sweep(c=list(np.linspace(1, 2, 70))).samples:
        assert [point.z for point in sample.points] == [pytest.approx([0, sample.params["c"]])]


def test_convexity_must_hold_in_every_cell():
    game = gamedsl.parse("param a = 1\nplayer p: x\ncost p = a*x^2 - x")
    result = game.sweep(a=list(np.linspace(-1, 3, 70)))
    assert [sample.points[0].verdict for sample in result.samples] == 18 * ["stationary"] + 52 * ["equilibrium"]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "one or two"),
        ({"m": (0, 1)}, "no param `m`"),
        ({"c": (0, 1)}, r"c\[1\]"),
        ({"c[6]": (0, 1)}, r"c\[1\]"),
        ({"c[1]": (1, 0)}, "is empty"),
        ({"c[1]": "0..inf"}, "finite"),
        ({"c[1]": (0, 1, 2)}, "two ends"),
        ({"n": "0,2"}, "not valid at n = 0"),
        ({"n": "2,5", "c[4]": "1,2"}, r"no `c\[4\]`"),
    ],
)
def test_bad_ranges_are_refused(case, vary, message):
    with pytest.raises(gamedsl.GameError, match=message):
        case("cournot").sweep(vary)


def test_sizes_bring_their_own_columns(case, tmp_path):
    case("cournot").sweep(n="2..3", out=tmp_path / "sizes.csv")
    with open(tmp_path / "sizes.csv") as stream:
        two, three = csv.DictReader(stream)
    assert (float(two["price"]), two["q[3]"], float(three["q[3]"])) == pytest.approx((50, "", 3.75))


def test_a_cluster_gives_the_same_even_if_a_worker_is_killed(case, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 50)
    game = case("fold")
    expected = game.sweep(**CUSP, points=20).to_dict()
    with local_cluster(n_workers=2) as cluster:
        address = cluster.scheduler_address
        assert game.sweep(**CUSP, points=20, scheduler=address).to_dict() == expected
        monkeypatch.setattr(runs, "PIECE_NUMBERS", 20)
        call = {"rule": "lola", "rate": 0.01, "starts": 25, "steps": 40, "noise": 0.1}
        assert game.run(**call, scheduler=address).to_dict() == game.run(**call).to_dict()

        victim = cluster.workers[0].process.process._process

        with progress.listening(lambda task, done, total: done == 50 and victim.kill()):
            assert game.sweep(**CUSP, points=20, scheduler=address).to_dict() == expected
        assert not victim.is_alive()

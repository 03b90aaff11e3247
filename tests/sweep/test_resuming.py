"""The CSV file of a long sweep, and FILE.resume beside it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gamedsl
from gamedsl import progress
from gamedsl.sweep import chunks, sweep

CUSP = {"c": (-1, 1), "k": (-1, 2)}
SAMPLE = Path(__file__).with_name("version_1.resume")
WELLS = "param c = 0\nplayer p: x in [-2, 2]\ncost p = c*(x^4/4 - x^2/2 - x/10)\nreport root = sqrt(x)"
WELLS_AT = [0, *np.linspace(1, 2, 64)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 50)


def interrupted(game, out, at=150):
    def listener(task, done, total):
        if done >= at:
            raise KeyboardInterrupt

    with progress.listening(listener), pytest.raises(KeyboardInterrupt):
        game.sweep(**CUSP, points=20, out=out)


def test_an_interrupted_sweep_resumes(case, tmp_path):
    game, whole, out = case("fold"), tmp_path / "whole.csv", tmp_path / "out.csv"
    expected = game.sweep(**CUSP, points=20, out=whole)
    interrupted(game, out)
    assert out.read_text().count("\n") > 150 and whole.read_text().startswith(out.read_text())
    for torn in (out, tmp_path / "out.csv.resume"):
        torn.write_bytes(torn.read_bytes()[:-9])
    steps = []
    with progress.listening(lambda task, done, total: steps.append(done)):
        resumed = game.sweep(**CUSP, points=20, out=out)
    assert steps == list(range(150, 401, 50))
    assert resumed.to_dict() == expected.to_dict() and out.read_text() == whole.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "whole.csv"]


def test_other_data_is_left_alone(case, tmp_path):
    game, out, data = case("fold"), tmp_path / "out.csv", tmp_path / "data.csv"
    interrupted(game, out)
    data.write_text("firm,cost\n1,10\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(gamedsl.GameError, match="unfinished sweep"):
        game.sweep(**CUSP, points=21, out=out)
    with pytest.raises(gamedsl.GameError, match="something other"):
        game.sweep(**CUSP, points=20, out=data)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("start", [b"", b"\x80\x04", b'{"format": "gamedsl sweep", "version": 99, "sweep": ""}\n'])
def test_an_unreadable_resume_file_is_refused_and_nothing_changes(case, tmp_path, start):
    out, resume = tmp_path / "out.csv", tmp_path / "out.csv.resume"
    out.write_text("c,verdict\n1,local\n")
    resume.write_bytes(start)
    with pytest.raises(gamedsl.GameError, match="damaged, or is not from this version"):
        case("fold").sweep(**CUSP, points=20, out=out)
    assert (out.read_text(), resume.read_bytes()) == ("c,verdict\n1,local\n", start)


def test_rows_outlive_the_damaged_chunks_that_held_them(case, tmp_path):
    game, out, resume = case("fold"), tmp_path / "out.csv", tmp_path / "out.csv.resume"
    interrupted(game, out)
    rows = out.read_text()
    resume.write_bytes(resume.read_bytes().replace(b"0.", b"1.", 1))
    interrupted(game, out, at=50)
    assert out.read_text() == rows
    game.sweep(**CUSP, points=20, out=out)
    game.sweep(**CUSP, points=20, out=tmp_path / "whole.csv")
    assert out.read_text() == (tmp_path / "whole.csv").read_text()


def test_a_file_in_the_stored_format_is_read(tmp_path, monkeypatch):
    """The sample holds the first 16 cells. If this fails, the format has changed and needs a new version."""
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 16)
    monkeypatch.setattr(sweep, "_identity", lambda *_: "sample")
    for line in SAMPLE.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    shutil.copy(SAMPLE, tmp_path / "out.csv.resume")
    steps = []
    with progress.listening(lambda task, done, total: steps.append(done)):
        samples = gamedsl.parse(WELLS).sweep(c=WELLS_AT, out=tmp_path / "out.csv").samples
    assert steps[0] == 32
    assert not any(point.isolated for point in samples[0].points)
    best, local, hill = samples[1].points
    assert [hill.z[0], local.z[0], best.z[0]] == pytest.approx(sorted(np.roots([1, 0, -1, -0.1]), key=abs))
    assert (best.verdict, local.verdict, hill.stability) == ("equilibrium", "local", "unstable")
    assert local.deviation.z == pytest.approx(best.z) and np.isnan(local.reports["root"])
    assert best.eigenvalues == pytest.approx(3 * best.z**2 - 1)

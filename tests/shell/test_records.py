import csv
import os

import numpy as np
import pytest

from gamedsl import GameError, records


def test_numbers_keep_their_digits_and_formulas_stay_text(tmp_path):
    rows = [
        {"=name": "=1+1", "x": np.float64(-0.1) / 3, "proved": np.True_, "gain": None, "odd": 'a,"b"\n', "y": np.nan}
    ]
    records.write_csv("out.csv", rows)
    with open("out.csv", newline="") as stream:
        header, row = csv.reader(stream)
    assert header == ["'=name", "x", "proved", "gain", "odd", "y"]
    assert row == ["'=1+1", repr(-0.1 / 3), "true", "", 'a,"b"\n', ""]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def rows():
        yield {"x": 1}
        raise failure

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(GameError if isinstance(failure, OSError) else KeyboardInterrupt):
        records.write_csv("out.csv", rows())
    assert os.listdir() == ["out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"


def test_a_link_and_the_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    records.write_csv(link, [{"x": 1}])
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("x\n1\n", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    records.write_csv("pipe", [{"x": 1}])
    assert os.read(reader, 100) == b"x\n1\n"
    os.close(reader)

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
# What an example must print, where its text says what it finds.
PRINTS = {"compare_rules": ["-107.57", "-261.03"], "phase_portrait": ["3 local Nash", "attracts, but not Nash"]}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.stem)
def test_a_script_runs_and_prints_or_draws(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed or list(Path().glob("*.png"))
    assert [piece for piece in PRINTS.get(script.stem, []) if piece not in printed] == []


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.repl")), ids=lambda script: script.stem)
def test_a_repl_script_runs_without_an_error(script, converse):
    done = converse(script.read_text("utf-8"), game="")
    assert "error" not in done.err
    assert "unsaved" not in done.err

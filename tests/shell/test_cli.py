import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gamedsl
from gamedsl.shell import cli
from gamedsl.shell.commands import COMMANDS, option_names

GAME = 'param c = load("c.csv")\nplayer p: x\ncost p = (x - sum(c))^2\n'


def process(*words, **options):
    return subprocess.run([sys.executable, "-m", "gamedsl", *words], stderr=subprocess.PIPE, timeout=120, **options)


def test_json_is_the_result_of_the_library_call(call):
    done = call("solve duopoly --set c1=4 --json")
    assert (done.status, done.err) == (0, "")
    assert json.loads(done.out) == gamedsl.load("duopoly", c1=4).solve().to_dict()


def test_out_writes_a_row_for_each_point(call):
    assert call("solve duopoly --out points.csv").status == 0
    (row,) = csv.DictReader(Path("points.csv").read_text().splitlines())
    assert (row["verdict"], float(row["q1"]), float(row["price"])) == pytest.approx(("equilibrium", 16, 42))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("sovle duopoly", "Did you mean `solve`?"),
        ("solve", "needs a game"),
        ("solve duopoyl", "Did you mean `duopoly`?"),
        ("solve duopoly extra", "extra"),
        ("solve duopoly --exactt", "--exact"),
        ("solve duopoly --set c1", "NAME=VALUE"),
        ("solve duopoly --set c3=1", "no param `c3`"),
        ("solve duopoly --seed 1.5", "whole number"),
        ("solve duopoly --latex --json", "--latex"),
        ("run duopoly --rate fast", "--rate"),
        ("sweep duopoly", "--vary"),
        ("games duopoyl", "Did you mean `duopoly`?"),
        ("repl --set a=1", "needs a game"),
    ],
)
def test_a_bad_call_exits_with_2_and_says_why(call, line, said):
    done = call(line)
    assert (done.status, done.out) == (2, "")
    assert said in done.err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("solve g.game --out g.game", "destroy"),
        ("solve g.game --out ./c.csv", "destroy"),
        ("solve g.game --out link.csv", "destroy"),
        ("solve g.game --set 'c=load(\"d.csv\")' --out d.csv", "destroy"),
        ("sweep g.game --vary c=1,2 --out c.csv", "destroy"),
        ("compile g.game -o g.game", "destroy"),
        ("solve duopoly --out g.game", "destroy"),
        ("solve g.game --out absent/x.csv", "no folder"),
        ("solve g.game --out .", "is a folder"),
        ("solve g.game --plot x.jpg", ".png"),
        ("solve g.game --plot x.png --out x.png", "its own file"),
    ],
)
def test_files_are_checked_before_the_work_and_the_game_is_never_overwritten(call, monkeypatch, line, said):
    files = {"g.game": GAME, "c.csv": "1\n2\n", "d.csv": "3\n4\n"}
    for name, content in files.items():
        Path(name).write_text(content)
    Path("link.csv").symlink_to("c.csv")
    for method in ("solve", "sweep", "compile"):
        monkeypatch.setattr(gamedsl.Game, method, lambda *_, **__: pytest.fail("the work began"))
    done = call(line)
    assert done.status == 2
    assert said in done.err
    assert {name: Path(name).read_text() for name in files} == files


def test_a_source_line_is_never_wrapped_away_from_its_marks(call):
    line = "cost p = " + "x + " * 20 + "oops"
    done = call("check -", f"player p: x\n{line}\n")
    place, source, marks, *_ = done.err.splitlines()
    assert place.startswith("<stdin>:2:90: error")
    assert source.endswith(line)
    assert marks.index("^^^^") == source.index("oops")


def test_warnings_go_to_standard_error(call):
    done = call("check -", "param idle = 1\nplayer p: x\ncost p = x^2\n")
    assert done.status == 0
    assert "idle" in done.err
    assert "1 player and 1 unknown" in done.out


@pytest.mark.parametrize("failure", [RuntimeError("broken"), MemoryError(), KeyboardInterrupt()])
def test_any_other_failure_exits_with_1_and_no_traceback(call, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(gamedsl.Game, "solve", fail)
    done = call("solve duopoly")
    assert done.status == 1
    assert done.err
    assert "Traceback" not in done.err
    monkeypatch.setenv("GAMEDSL_DEBUG", "1")
    assert ("Traceback" in call("solve duopoly").err) == isinstance(failure, Exception)


@pytest.mark.parametrize("failure", [BrokenPipeError(), OSError(28, "No space left on device")])
def test_files_are_written_even_if_the_output_fails(capsys, monkeypatch, failure):
    class Failing(io.StringIO):
        def write(self, text):
            raise failure

    monkeypatch.setattr("sys.stdout", Failing())
    assert cli.main(["solve", "duopoly", "--out", "points.csv"]) == 1
    assert "equilibrium" in Path("points.csv").read_text()
    assert capsys.readouterr().err.strip() in ("", "error: No space left on device")


def test_a_closed_pipe_ends_the_process_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    assert process("games", "ipd", stdout=writer).stderr == b""
    os.close(writer)


def test_an_ascii_terminal_gets_a_readable_table(monkeypatch):
    Path("g.game").write_text('game "Spiel für γ"\nplayer p: θ\ncost p = (θ - 2)²\n', "utf-8")
    monkeypatch.setattr("sys.stdout", screen := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert cli.main(["solve", "g.game"]) == 0
    assert rb"Spiel f\xfcr \u03b3: 1 Nash equilibrium" in screen.buffer.getvalue()


def test_a_bundled_game_prints_as_a_file_that_loads(call):
    assert "cournot" in call("games").out
    assert gamedsl.parse(call("games cournot").out).model.digest == gamedsl.load("cournot").model.digest


def test_show_gives_text_or_latex(call):
    assert "J[q1, q2] = " in call("show duopoly").out
    assert call("show duopoly --latex").out.startswith(r"\begin{aligned}")


def test_what_computes_nothing_never_imports_jax():
    calls = [["--help"], ["games"], ["check", "ipd"], ["show", "duopoly"], ["repl", "duopoly"]]
    script = f"import sys; from gamedsl.shell.cli import main; print([main(c) for c in {calls}], 'jax' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], input="set c1 = 2\nc1 + 1\nhelp\n", capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "[0, 0, 0, 0, 0] False"


def test_compile_prints_or_writes_the_librarys_module(call):
    module = gamedsl.load("duopoly").compile(rule="sos", rate=0.1)
    assert call("compile duopoly --rule sos --rate 0.1").out == module
    assert call("compile duopoly --rule sos --rate 0.1 -o learn.py").out == ""
    assert Path("learn.py").read_text("utf-8") == module


def test_the_manual_names_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")
    assert [option for name in COMMANDS for option in option_names(name) if f"`{option}" not in manual] == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_not_a_bad_call(call):
    done = call("solve duopoly --out /dev/full")
    assert done.status == 1
    assert "cannot write `/dev/full`: No space left" in done.err
    assert "Nash equilibrium" in done.out


def test_a_script_goes_on_after_an_error_and_then_reports_it(call):
    done = call("repl duopoly", "set nothing = 1\nc1 + 1\n")
    assert (done.status, done.out) == (2, "11\n")

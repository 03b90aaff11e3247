"""The REPL and the command line in a real terminal."""

import os
import sys
from pathlib import Path

import pexpect
import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from gamedsl.shell.prompt import Words
from gamedsl.shell.terminal import Terminal
from gamedsl.shell.workbench import Workbench

# The child of the fork does nothing but start a new process.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

ENDLESS = "run --steps 1e9 --tol 0 --starts 64"
READY = "\x1b[?2004h"  # the prompt turns on bracketed paste once it reads keys


def spawn(*words):
    surroundings = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "PROMPT_TOOLKIT_NO_CPR": "1"}
    arguments = ["-m", "gamedsl", *words]
    return pexpect.spawn(
        sys.executable, arguments, env=surroundings, encoding="utf-8", timeout=120, dimensions=(24, 80)
    )


def enter(child, keys, expected):
    child.expect_exact(READY)
    child.send(keys + "\r")
    child.expect_exact(expected)


def test_a_conversation_survives_errors_and_ctrl_c():
    Path("other.game").write_text("precious")
    with spawn("repl", "duopoly") as child:
        enter(child, "c1 * (100 +\r 23)", "1230")
        enter(child, "\x1b[A", "1230")
        enter(child, "set c1 = nonsense", "not defined")
        child.expect_exact(READY)
        child.send("set c1 = 4\r")
        enter(child, "c1^5", "1024")
        enter(child, ENDLESS, "%")
        child.sendintr()
        child.expect_exact("nterrupted")
        child.expect_exact(READY)
        child.send("half a line")
        child.expect_exact("line")
        child.sendintr()
        child.expect_exact(READY)
        child.send("sol\t")
        child.expect_exact("ve")
        child.send("\r")
        child.expect_exact("Nash equilibrium")
        enter(child, "q1 * 1000", "18000")
        enter(child, "save other.game", "Overwrite other.game?")
        child.send("n\r")
        child.expect_exact("left as it is")
        child.expect_exact(READY)
        child.sendeof()
        child.expect_exact("unsaved edits")
        child.expect(pexpect.EOF)
    assert child.exitstatus == 0
    assert Path("other.game").read_text() == "precious"
    assert "param c1 = 4" in Path("state/gamedsl/unsaved.game").read_text()
    assert "set c1 = 4" in Path("state/gamedsl/history").read_text()


def test_ctrl_c_stops_a_long_run_and_shows_what_it_has():
    with spawn(*ENDLESS.split(), "duopoly") as child:
        child.expect_exact("%")
        child.sendintr()
        child.expect(pexpect.EOF)
    assert child.exitstatus == 1
    assert "payoff" in child.before
    assert "Traceback" not in child.before


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sp", ["spectrum"]),
        ("pri", ["price"]),
        ("2*pri", ["price"]),
        ("set c", ["c1", "c2"]),
        ("solve --ex", ["--exact"]),
        ("run --rule so", ["sos"]),
        ("run --start q", ["q1", "q2"]),
        ("sweep --vary c", ["c1", "c2"]),
        ("conjecture firm1: im", ["implicit"]),
        ("plot firm", ["firm1", "firm2"]),
        ("plot firm1 against ", ["q1", "q2"]),
        ("load poly", ["polynomial"]),
    ],
)
def test_completion_knows_the_commands_the_rules_and_the_game(typed, offered):
    bench = Workbench(Terminal(), confirm=bool, prepare=tuple)
    bench.load("duopoly", {})
    assert [each.text for each in Words(bench).get_completions(Document(typed), CompleteEvent())] == offered

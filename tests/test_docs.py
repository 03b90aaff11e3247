"""Runs every example in the README and the manual."""

import io
import re
import shlex
from pathlib import Path

import pytest

import gamedsl
from gamedsl import limits
from gamedsl.shell.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(game|python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def check_game(text):
    """A game whose first line is a comment with a file's name is saved under it, for the commands that follow."""
    assert not gamedsl.parse(text).warnings
    if named := re.match(r"# (\S+\.game)\n", text):
        Path(named[1]).write_text(text, "utf-8")


def check_commands(transcript, capsys, monkeypatch):
    """Each command succeeds, and prints the lines shown under it in their order. Lines after `>` are typed."""
    for command, below in re.findall(r"^\$ gamedsl (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        typed = re.findall(r"^> (.*\n)", below, re.MULTILINE)
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(typed)))
        assert main(shlex.split(command, comments=True)) == 0, command
        printed = f" {' '.join(capsys.readouterr().out.split())} "
        for line in below.splitlines():
            if line.strip() and not line.startswith(("> ", "…")):
                words = f" {' '.join(line.split())} "
                assert words in printed, command
                printed = " " + printed.partition(words)[2]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "game":
            check_game(text)
        elif language == "python":
            exec(compile(text, str(page), "exec"), namespace)
        else:
            check_commands(text, capsys, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_limits_is_the_real_one():
    table = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert [name for name, value in stated.items() if not re.search(rf"\b{value:,}\b.*`{name}`", table)] == []

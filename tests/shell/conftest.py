import io
import shlex
from dataclasses import dataclass

import pytest

from gamedsl.shell import cli


@dataclass(frozen=True)
class Call:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """An empty working folder, an 80-column screen, and a home for the REPL's history."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for variable in ("GAMEDSL_DEBUG", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def call(capsys, monkeypatch):
    """Runs one command line in this process."""

    def call(line, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Call(cli.main(shlex.split(line)), *capsys.readouterr())

    return call


@pytest.fixture
def converse(call):
    """Pipes lines to the REPL."""

    def converse(*lines, game="duopoly"):
        done = call(f"repl {game}", "\n".join(lines) + "\n")
        assert done.status == (2 if "error: " in done.err else 0)
        assert "fault in gamedsl" not in done.err, done.err
        return done

    return converse

"""One call from the command line: its words in, its exit status out."""

from collections.abc import Sequence

from gamedsl.shell.commands import execute
from gamedsl.shell.session import Session
from gamedsl.shell.terminal import Terminal


def main(argv: Sequence[str]) -> int:
    """0 if the question was answered, 2 for a bad file or call, 1 for anything else."""
    terminal = Terminal()
    return terminal.attempt(lambda: execute(argv, Session(terminal)))

"""Times every command on the games in benchmarks/games, at their usual size n and at ten times that.

    python benchmarks/scaling.py [GAME …]

Each game goes through all three routes; all ten take about a quarter of an hour. A summary comes last.
For the command line: whole processes, with an empty cache and again. For the REPL and the API: one session with an
empty cache, each command once and again. A command that fails, or takes longer than the limit, says so in its cell.
"""

import itertools
import json
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from timing import GAMEDSL, process, seconds

import gamedsl

FOLDER = Path(__file__).parent / "games"
LIMIT = 12
BRIEF = 0.05  # seconds; growth from less than this is mostly noise
COMMANDS = {
    "check": [],
    "show": [],
    "solve": [],
    "run": ["--steps", "1000"],
    "spectrum": [],
    "sweep": ["--vary", "k=1..2", "--points", "5"],
    "grr": [],
    "compile": [],
}
CALLS = {
    "check": lambda game: game.with_params(),
    "solve": lambda game: game.solve(),
    "run": lambda game: game.run(steps=1000),
    "spectrum": lambda game: game.spectrum(),
    "sweep": lambda game: game.sweep(k=(1, 2), points=5),
    "grr": lambda game: game.grr(),
    "compile": lambda game: game.compile(),
}


def cell(call):
    try:
        return f"{seconds(call):.2f}/{seconds(call):.2f}"
    except subprocess.TimeoutExpired:
        return f"over {LIMIT}"
    except subprocess.CalledProcessError as error:
        return "refused" if error.returncode == 2 else "FAILED"
    except gamedsl.GameError:
        return "refused"
    except Exception as error:
        print(repr(error), file=sys.stderr)
        return "FAILED"


def limited(call, *arguments):
    def expire(*_):
        raise subprocess.TimeoutExpired(call, LIMIT)

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, LIMIT, 1)  # it repeats, since a garbage collector callback may swallow it
    try:
        call(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def command_line(path, size):
    for name, options in COMMANDS.items():
        with tempfile.TemporaryDirectory() as cache:
            yield name, cell(partial(process, [*GAMEDSL, name, path, "--set", f"n={size}", *options], cache, LIMIT))


def api(path, size):
    game = gamedsl.load(path, n=size)
    for name, call in CALLS.items():
        yield name, cell(partial(limited, call, game))


def repl(path, size):
    command, session = [*GAMEDSL, "repl", path, "--set", f"n={size}"], None
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    def ask(line):
        """The line is followed by an expression, whose value shows that the line is done."""
        print(f"{line}\n12000 + 345", file=session.stdin, flush=True)
        reply = "".join(iter(lambda: next(session.stdout), "12345\n"))
        if "error: " in reply:
            raise subprocess.CalledProcessError(1 if "a fault in gamedsl" in reply else 2, line)

    with ExitStack() as sessions:
        for name, options in COMMANDS.items():
            if session is None:
                session = sessions.enter_context(subprocess.Popen(command, text=True, **pipes))
                ask("")
            yield name, (times := cell(partial(limited, ask, " ".join([name, *options]))))
            if "/" not in times:
                session.kill()
                session = None


ROUTES = {"command": command_line, "repl": repl, "api": api}


def row(route, path, size):
    """From a process of its own, with an empty cache."""
    command = [sys.executable, __file__, "--route", route, str(path), str(size)]
    try:
        return json.loads(process(command, limit=3 * LIMIT * len(COMMANDS)).output)
    except subprocess.SubprocessError:
        return dict.fromkeys(COMMANDS, "FAILED")


def summarise(table):
    """For each command and route: median seconds at both sizes, and the slowest game and steepest growth."""
    print(f"\n{'cold/warm seconds':<20}{'median at n':>12}{'at 10n':>12}{'slowest at 10n':>26}{'steepest, warm':>20}")
    for name, route in itertools.product(COMMANDS, ROUTES):
        cells = {game: [row.get(name, "") for row in rows] for (game, by), rows in table.items() if by == route}
        times = {game: np.loadtxt(pair, delimiter="/") for game, pair in cells.items() if all("/" in c for c in pair)}
        if times:
            medians = ["{:.2f}/{:.2f}".format(*pair) for pair in np.median(list(times.values()), axis=0)]
            slowest = max(times, key=lambda game: times[game][1, 0])
            growth, steepest = max(
                (later / max(usual, BRIEF), game) for game, ((_, usual), (_, later)) in times.items()
            )
            untimed = ", ".join(sorted(cells.keys() - times.keys()))
            print(f"{name:<10}{route:<10}{medians[0]:>12}{medians[1]:>12}{slowest:>14}{cells[slowest][1]:>12}", end="")
            print(f"{steepest:>14}{growth:>5.1f}×", untimed and f"  without {untimed}")


def main(names):
    table = {}
    print(f"{'cold/warm seconds':<28}" + "".join(f"{name:>12}" for name in COMMANDS))
    for path in [FOLDER / f"{name}.game" for name in names] or sorted(FOLDER.glob("*.game")):
        usual = int(gamedsl.load(path).params["n"])
        for route, size in itertools.product(ROUTES, (usual, 10 * usual)):
            table.setdefault((path.stem, route), []).append(cells := row(route, path, size))
            line = "".join(f"{cells.get(name, ''):>12}" for name in COMMANDS)
            print(f"{path.stem:<12}{route:<8}n={size:<6}{line}", flush=True)
    summarise(table)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--route"]:
        print(json.dumps(dict(ROUTES[sys.argv[2]](sys.argv[3], int(sys.argv[4])))))
    else:
        main(sys.argv[1:])

"""Times every command on the games in benchmarks/games, at their usual size n and at ten times that.

    python benchmarks/scaling.py [GAME …]

For the command line: whole processes, with an empty cache and again. For the REPL and the API: one session with an empty
cache, each command once and again.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import GAMEDSL, process, seconds

import gamedsl

FOLDER = Path(__file__).parent / "games"
LIMIT = 120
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


def twice(call):
    return [seconds(call), seconds(call)]


def command_line(path, size):
    times = {}
    for name, options in COMMANDS.items():
        with tempfile.TemporaryDirectory() as cache:
            times[name] = twice(partial(process, [*GAMEDSL, name, path, "--set", f"n={size}", *options], cache, LIMIT))
    return times


def api(path, size):
    game = gamedsl.load(path, n=size)
    return {name: twice(partial(call, game)) for name, call in CALLS.items()}


def repl(path, size):
    """Each line is followed by an expression, whose value shows that the line is done."""
    command = [*GAMEDSL, "repl", path, "--set", f"n={size}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:

        def ask(line):
            print(f"{line}\n12000 + 345", file=session.stdin, flush=True)
            next(reply for reply in session.stdout if reply.strip() == "12345")

        ask("")
        return {name: twice(partial(ask, " ".join([name, *options]))) for name, options in COMMANDS.items()}


def in_new_process(route, path, size):
    return json.loads(process([sys.executable, __file__, "--route", route, path, str(size)], limit=8 * LIMIT).output)


def main(names):
    routes = {"command": command_line, "repl": partial(in_new_process, "repl"), "api": partial(in_new_process, "api")}
    print(f"{'cold/warm seconds':<28}" + "".join(f"{name:>14}" for name in COMMANDS))
    for path in [FOLDER / f"{name}.game" for name in names] or sorted(FOLDER.glob("*.game")):
        usual = int(gamedsl.load(path).params["n"])
        for route, measure in routes.items():
            for size in (usual, 10 * usual):
                times = measure(str(path), size)
                cells = ["{:.2f}/{:.2f}".format(*times[name]) if name in times else "" for name in COMMANDS]
                print(f"{path.stem:<12}{route:<8}n={size:<6}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--route"]:
        print(json.dumps({"api": api, "repl": repl}[sys.argv[2]](sys.argv[3], int(sys.argv[4]))))
    else:
        main(sys.argv[1:])

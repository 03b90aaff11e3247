"""How much faster `set` and `solve` are in the REPL than its first solve, with an empty cache."""

import os
import subprocess
import tempfile
import time

from timing import GAMEDSL, report

CHANGES = {"duopoly": ("c1", [4, 6, 8]), "polynomial": ("c", [0.25, 0.5, 0.75]), "contest": ("prize", [2, 3, 4])}


def seconds(repl, *lines):
    """Until the REPL has answered the lines, and a last one whose answer is known."""
    began = time.perf_counter()
    print(*lines, "123456789", sep="\n", file=repl.stdin, flush=True)
    next(line for line in repl.stdout if line == "123456789\n")
    return time.perf_counter() - began


for game, (param, values) in CHANGES.items():
    with tempfile.TemporaryDirectory() as cache:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        command = [*GAMEDSL, "repl", game]
        with subprocess.Popen(command, env=os.environ | {"GAMEDSL_CACHE_DIR": cache}, **pipes) as repl:
            seconds(repl)
            first = seconds(repl, "solve")
            later = min(seconds(repl, f"set {param} = {value}", "solve") for value in values)
    report(f"{game}: the first solve over set and solve", first / later, at_least=10)

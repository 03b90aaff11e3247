"""Side-by-side timing. Contenders take turns, so that a busy machine slows them alike; the best turn counts."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

IMPORTS = [sys.executable, "-c", "import jax, sympy"]
GAMEDSL = [sys.executable, "-m", "gamedsl"]


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def race(*calls: Callable[[], object], turns: int = 5) -> list[float]:
    """The best wall time of each call. Warm them up first where compilation should not count."""
    times = [[seconds(call) for call in calls] for _ in range(turns)]
    return [min(column) for column in zip(*times, strict=True)]


@dataclass(frozen=True)
class Finished:
    output: str
    peak_bytes: int


def process(command: list[str], cache: str | None = None, limit: float = 150) -> Finished:
    """Run a whole process on the given cache folder, or on an empty one. Raises on failure or after `limit` s."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, env=environment | {"GAMEDSL_CACHE_DIR": cache or empty})
        timer = threading.Timer(limit, child.kill)
        timer.start()
        # wait4 is the only call that gives the peak memory of one child rather than of all.
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        late = timer.finished.is_set()
        timer.cancel()
        if child.returncode:
            raise (
                subprocess.TimeoutExpired(command, limit)
                if late
                else subprocess.CalledProcessError(child.returncode, command)
            )
        output.seek(0)
        return Finished(output.read(), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def report(label: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Print a ratio beside its target, and say whether it holds."""
    holds = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}" if at_most is not None else ""
    print(f"{label:<64}{ratio:9.2f}  {target}{'' if holds else '  MISSED'}", flush=True)
    return holds


geometric_mean = statistics.geometric_mean

"""Side-by-side timing. Contenders take turns, so that a busy machine slows them alike; the best turn counts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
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
        deadline, peak = time.monotonic() + limit, 0
        while child.poll() is None:
            if time.monotonic() > deadline:
                child.kill()
                child.wait()
                raise subprocess.TimeoutExpired(command, limit)
            peak = _peak_bytes(child.pid) or peak
            time.sleep(0.002)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        output.seek(0)
        return Finished(output.read(), peak)


def _peak_bytes(pid: int) -> int:
    """From Linux's /proc, and 0 elsewhere. getrusage will not do: a child inherits its parent's peak."""
    with suppress(OSError, StopIteration), open(f"/proc/{pid}/status") as lines:
        return 1024 * int(next(line for line in lines if line.startswith("VmHWM")).split()[1])
    return 0


def report(label: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Print a ratio beside its target, and say whether it holds."""
    holds = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}" if at_most is not None else ""
    print(f"{label:<64}{ratio:9.2f}  {target}{'' if holds else '  MISSED'}", flush=True)
    return holds


geometric_mean = statistics.geometric_mean

"""The `gamedsl` command."""

import gc
import os
import sys

YOUNG_OBJECTS = 500_000


def main() -> None:
    # Importing JAX and SymPy makes many objects and no garbage, which the collector would scan again and again.
    gc.set_threshold(YOUNG_OBJECTS)
    # OpenBLAS's threads spin while they wait, which slows batches of small systems many times over on busy cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from gamedsl.shell import cli

        status = cli.main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 1
    # All is flushed and closed by now, and taking the interpreter apart would last longer than a small solve.
    os._exit(status)


if __name__ == "__main__":
    main()

"""Runs independent pieces of work in order: here, or on a dask.distributed cluster."""

import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gamedsl import progress
from gamedsl.errors import GameError
from gamedsl.language.check import Checked, check
from gamedsl.language.parse import parse_document

Answer = TypeVar("Answer")

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
WORKER_SECONDS = 60
AHEAD = 3  # pieces in flight for each worker thread; finished ones wait in memory for their turn


@dataclass(frozen=True, eq=False)
class Portable:
    """A game that can be pickled. It travels as text and params, so workers need none of its data files."""

    text: str
    name: str
    folder: Path
    params: Mapping[str, Any]

    @classmethod
    def of(cls, game: Checked) -> "Portable":
        model, document = game.model, game.document
        leading = {name: value for name, value in model.params.items() if name not in model.definitions}
        portable = cls(document.source.text, document.source.name, document.folder, {**game.overrides, **leading})
        vars(portable)["game"] = game
        return portable

    @cached_property
    def game(self) -> Checked:
        return check(parse_document(self.text, self.name, self.folder), self.params)

    def __reduce__(self) -> tuple:
        return Portable, (self.text, self.name, self.folder, self.params)


@contextmanager
def mapping(scheduler: Any) -> Iterator[Callable[[Callable[[Any], Answer], Iterable[Any]], Iterator[Answer]]]:
    """A lazy `map`. The scheduler is None, "local", an address, or a `distributed.Client`."""
    if scheduler is None:
        yield lambda work, pieces: (_quietly(work, piece) for piece in pieces)
        return
    with ExitStack() as stack:
        client = _client(scheduler, stack)
        yield lambda work, pieces: _on_cluster(client, work, iter(pieces))


def _quietly(work: Callable[[Any], Answer], piece: Any) -> Answer:
    with progress.listening(None):
        return work(piece)


def local_cluster(**options: Any) -> Any:
    """One process a core. Everything listens on loopback alone, and there is no dashboard."""
    from distributed import LocalCluster

    return LocalCluster(
        host=LOOPBACK,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )


def _client(scheduler: Any, stack: ExitStack) -> Any:
    try:
        import distributed
    except ImportError:
        remedy = "Install it with `pip install 'dask[distributed]'`, or leave `--scheduler` out."
        raise GameError("`--scheduler` needs dask.distributed", remedy=remedy) from None
    if isinstance(scheduler, distributed.Client):
        return scheduler
    usage = "Give a running scheduler's address, such as tcp://HOST:8786, or `local`."
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise GameError(f"{scheduler!r} is not a scheduler", remedy=usage)
    address = scheduler
    if scheduler == "local":
        address = stack.enter_context(local_cluster())
    try:
        client = stack.enter_context(distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError) as error:
        raise GameError(f"cannot use the scheduler at `{scheduler}`: {error}", remedy=usage) from None
    return client


def _on_cluster(client: Any, work: Callable[[Any], Answer], pieces: Iterator[Any]) -> Iterator[Answer]:
    """Pieces are pure and nothing is scattered, so the scheduler can redo whatever a lost worker held."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        flying: deque[Any] = deque()
        ahead = AHEAD * max(2, sum(client.nthreads().values()))
        while True:
            waiting = itertools.islice(pieces, ahead - len(flying))
            flying.extend(client.submit(work, piece, pure=False) for piece in waiting)
            if not flying:
                return
            yield flying.popleft().result()
    except (OSError, CancelledError, KilledWorker, ImportError) as error:
        remedy = "Check that the workers have the same gamedsl. A sweep with `--out` resumes when it is run again."
        raise GameError(f"the cluster failed: {error}", remedy=remedy) from None

"""How long work tells a listener how far it is. Nothing is shown unless the shell listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, done: float, total: float) -> None:
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports made inside the block to the listener; None silences an inner computation."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)

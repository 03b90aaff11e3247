"""Write a differentiable game; find, judge and explore its equilibria."""

import importlib
from typing import TYPE_CHECKING, Any

from gamedsl.errors import GameError

if TYPE_CHECKING:
    from gamedsl.api import Game, load, parse

__all__ = ["Game", "GameError", "load", "load_ipython_extension", "parse"]


def __getattr__(name: str) -> Any:
    """SymPy is imported with the first game, so that `gamedsl --help` need not wait for it."""
    if name in ("Game", "load", "parse"):
        return getattr(importlib.import_module("gamedsl.api"), name)
    raise AttributeError(f"module 'gamedsl' has no attribute {name!r}")


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext gamedsl` adds the `%%game` cell magic."""
    importlib.import_module("gamedsl.shell.notebook").register(ipython)

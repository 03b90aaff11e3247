"""From a result to its table, its picture in the terminal and its figure. Only its own kind's modules are imported."""

import importlib
import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console, ConsoleOptions, RenderableType

if TYPE_CHECKING:
    from gamedsl.api import Game
    from gamedsl.results import Outcome

KINDS = {
    "Solution": "solution",
    "Runs": "runs",
    "Spectrum": "spectrum",
    "Tree": "tree",
    "Sweep": "sweep",
    "RunMap": "run_map",
    "Cut": "cut",
}
NOTEBOOK_WIDTH = 100
HTML = '<pre style="font-family: monospace; line-height: 1.25; white-space: pre; overflow-x: auto">{code}</pre>'


@dataclass(frozen=True)
class Fitted:
    """A view that is laid out once the width of the screen is known."""

    view: Callable[[Any, int], Iterable[RenderableType]]
    subject: Any

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        yield from self.view(self.subject, options.max_width)


def kind(result: Any) -> str:
    return KINDS[type(result).__name__]


def _views(result: Any) -> Any:
    return importlib.import_module(f"gamedsl.shell.views.{kind(result)}")


def render(result: Any) -> Fitted:
    return Fitted(_views(result).table, result)


def sketches(result: Any) -> list[RenderableType]:
    """Pictures made of characters, if the result has any."""
    return list(getattr(_views(result), "sketch", lambda _: ())(result))


def points(result: Any) -> list["Outcome"]:
    """The points that the result's table numbers."""
    return list(getattr(_views(result), "numbered", lambda _: ())(result))


def _recorded(result: Any, width: int) -> Console:
    console = Console(file=io.StringIO(), record=True, width=width, markup=False, emoji=False, force_jupyter=False)
    console.print(render(result), highlight=False)
    return console


def as_text(result: Any) -> str:
    text = _recorded(result, shutil.get_terminal_size((NOTEBOOK_WIDTH, 24)).columns).export_text()
    return "\n".join(line.rstrip() for line in text.splitlines())


def as_html(result: Any) -> str:
    return _recorded(result, NOTEBOOK_WIDTH).export_html(code_format=HTML, inline_styles=True)


def game_as_latex(game: "Game") -> str:
    from gamedsl.notation.describe import as_latex, describe

    return f"$$\n{as_latex(describe(game.checked, derivatives=False), game.model.title)}\n$$"


def plot(result: Any, file: str | Path | None = None, **options: Any) -> Any:
    from gamedsl.shell.figures import canvas

    return canvas.make(importlib.import_module(f"gamedsl.shell.figures.{kind(result)}").draw, result, file, **options)

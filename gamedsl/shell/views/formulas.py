"""How points depend on the params: closed forms, and derivatives."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

if TYPE_CHECKING:
    from gamedsl.equilibria.solution import Solution


def closed_forms(solution: "Solution") -> Iterator[RenderableType]:
    yield from ()


def sensitivities(solution: "Solution", width: int) -> Iterator[RenderableType]:
    yield from ()

"""From a result to its table or its figure."""

from typing import Any


def render(result: Any) -> Any:
    return as_text(result)


def as_text(result: Any) -> str:
    return str(result.to_dict())

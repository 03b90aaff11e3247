"""Charts made of characters. Several series are told apart by their letters, and not by colour alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from gamedsl.shell.views import text

HEIGHT, MOST_WIDTH, LABEL_ROOM = 12, 64, 16
MARKS = "*o+x#%=~"
COLOURS = ("blue", "red", "green", "magenta", "cyan", "yellow")


@dataclass(frozen=True)
class Series:
    label: str
    x: Any
    y: Any
    is_line: bool = True
    mark: str = ""


@dataclass(frozen=True)
class Chart:
    """Later series are drawn over earlier ones."""

    title: str
    series: Sequence[Series]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        import uniplot

        drawn = [(series, *_finite(series)) for series in self.series]
        drawn = [(series, x, y) for series, x, y in drawn if np.isfinite(x).any()]
        if not drawn:
            return
        series, xs, ys = zip(*drawn, strict=True)
        labels = list(dict.fromkeys(each.label for each in series))
        marks = [each.mark or MARKS[labels.index(each.label) % len(MARKS)] for each in series]
        colours = [COLOURS[labels.index(each.label) % len(COLOURS)] for each in series]
        is_plain = len(labels) == 1 and not series[0].mark and not options.ascii_only
        picture = uniplot.plot_to_string(
            xs=list(xs),
            ys=list(ys),
            lines=[each.is_line for each in series],
            color=colours if len(labels) > 1 else False,
            character_set="braille" if is_plain else "ascii",
            force_ascii_characters=marks,
            height=HEIGHT,
            width=int(np.clip(options.max_width - LABEL_ROOM, 10, MOST_WIDTH)),
            **_limits("x", xs),
            **_limits("y", ys),
        )
        yield Text()
        yield text.words(self.title, "bold")
        yield Text.from_ansi(picture.rstrip(), no_wrap=True, overflow="crop")
        key = {each.label: (mark, colour) for each, mark, colour in zip(series, marks, colours, strict=True)}
        if len(key) > 1:
            yield Text("   ").join(Text.assemble(look, " ", text.words(label)) for label, look in key.items() if label)


def _finite(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """NaN leaves a gap in a line."""
    x, y = np.atleast_1d(np.asarray(series.x, float)), np.atleast_1d(np.asarray(series.y, float))
    is_kept = (np.abs(x) < 1e100) & (np.abs(y) < 1e100)
    return np.where(is_kept, x, np.nan), np.where(is_kept, y, np.nan)


def _limits(axis: str, values: Sequence[np.ndarray]) -> dict[str, float]:
    low, high = np.nanmin(np.concatenate(values)), np.nanmax(np.concatenate(values))
    size = max(abs(low), abs(high))
    margin = 0.04 * (high - low) if high - low > 1e-9 * size else 0.5 * size or 1.0
    return {f"{axis}_min": low - margin, f"{axis}_max": high + margin}

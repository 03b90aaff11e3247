"""The figure of `spectrum`: at each point the eigenvalues, over the numerical range and within their bounds."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from gamedsl.shell.figures import canvas
from gamedsl.shell.views import text

if TYPE_CHECKING:
    from gamedsl.spectra.result import PointSpectrum, Spectrum

MOST_PANELS = 9


def draw(spectrum: "Spectrum", figure: Any) -> None:
    shown = spectrum.points[:MOST_PANELS]
    if not shown:
        canvas.say(figure, "no point was found")
        return
    for number, (axes, point) in enumerate(zip(canvas.panels(figure, len(shown), (3.3, 2.8)), shown, strict=True), 1):
        _panel(axes, point)
        where = f"{text.assigned(point.actions, 3)}: " if spectrum.model.size <= 2 else ""
        title = f"{where}{point.stability}, partial" if point.partial else where + point.stability
        axes.set_title(f"{number}. {title}" if len(shown) > 1 else title)
    canvas.legend(figure)


def _panel(axes: Axes, point: "PointSpectrum") -> None:
    axes.axhline(0, color="black", linewidth=0.5)
    axes.axvline(0, color="black", linewidth=0.5)
    if (cloud := point.numerical_range) is not None:
        label = "quadratic numerical range"
        axes.plot(cloud.real, cloud.imag, ".", color=canvas.SKY, markersize=3, label=label, rasterized=True)
    if bounds := point.bounds:
        low, high = bounds.complex_real or bounds.real
        corners = (
            [low, high, high, low, low, np.nan, *bounds.real],
            bounds.imaginary * np.array([1, 1, -1, -1, 1, 0, 0, 0]),
        )
        axes.plot(*corners, "--", color=canvas.RED, linewidth=1, label="bounds")
    values = np.asarray(point.eigenvalues, complex)
    axes.plot(values.real, values.imag, "x", color="black", markeredgewidth=1.5, label="eigenvalues", zorder=4)
    reach = max(np.abs(axes.get_xlim()).max(), np.abs(values).max(initial=0.0))
    height = max(np.abs(axes.dataLim.intervaly).max(), 0.2 * reach) * 1.15
    left, right = min(axes.get_xlim()[0], -0.15 * reach), max(axes.get_xlim()[1], 0.15 * reach)
    axes.axvspan(left, 0, color="0.94", zorder=0, label="repelling half")
    axes.set(xlim=(left, right), ylim=(-height, height), xlabel="real part", ylabel="imaginary part")

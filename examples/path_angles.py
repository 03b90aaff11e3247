"""Figure 1 of Chasnov, Fiez and Ratliff (2019): conjectures damp the rotation of gradient play.

A path-angle near 0 means that the field circles the equilibrium, and one near 1 that it heads straight for it. The
paper gives no starts; these are ours.
"""

from matplotlib.figure import Figure

import gamedsl

QUADRATIC = {"game": "quadratic", "start": {"x1": 0, "x2": 2}, "window": [-2.5, 2.5]}
POLYNOMIAL = {"game": "polynomial", "start": {"x": -8, "y": -4}, "window": [-19, 19]}
COLUMNS = [
    (QUADRATIC, "simgrad"),
    (QUADRATIC, "fastconj(alpha=1)"),
    (QUADRATIC, "gradconj(alpha=1)"),
    (POLYNOMIAL, "simgrad"),
    (POLYNOMIAL, "gradconj(alpha=1)"),
]

figure = Figure(figsize=(16, 6.5), layout="constrained")
for column, (setup, rule) in zip(figure.subfigures(1, len(COLUMNS)), COLUMNS, strict=True):
    game = gamedsl.load(setup["game"])
    runs = game.run(rule, rate=5e-3, start=setup["start"], every=1, path_angle=True)
    backdrop = {"points": game.solve().points, "window": setup["window"]}
    title = f"{setup['game']}: {rule}"
    runs.plot(figure=column, parts=["angle", "paths"], across=1, title=title, legend=False, **backdrop)
marks = {line.get_label(): line for axes in figure.axes for line in axes.lines if "Nash" in line.get_label()}
figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=len(marks), frameon=False)
figure.savefig("path_angles.png")

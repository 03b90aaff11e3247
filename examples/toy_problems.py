"""The toy problems of Lorraine et al. (2021): where rules end from random starts, and what Game Ridge Rider finds.

The Small IPD has two solutions, Matching Pennies has complex eigenvalues, and their mixture has both.
"""

from matplotlib.figure import Figure

import gamedsl

WEIGHTS = {"Small IPD": 0, "Matching Pennies": 1, "Mixed": 0.25}
LOLA = "lola(alpha=1)"

figure = Figure(figsize=(14, 13), layout="constrained")
for panels, (title, weight) in zip(figure.subfigures(3, 3).T, WEIGHTS.items(), strict=True):
    game = gamedsl.load("mixed", weight=weight)
    for panel, rule in zip(panels, ("simgrad", LOLA), strict=False):
        runs = game.run(rule, rate=0.1, starts=6, steps=3000, every=2)
        runs.plot(figure=panel, parts=["paths"], title=f"{title}: {rule}", legend=False)
    tree = game.grr(rule=LOLA)
    print(tree)
    tree.plot(figure=panels[2], title=f"{title}: Game Ridge Rider")
figure.savefig("toy_problems.png")

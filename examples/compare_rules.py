"""Figure 2 of Chasnov, Fiez and Ratliff (2019): the rule decides which equilibrium is reached.

Implicit conjectures end at a cost of -107.57, and the other rules at -261.03. The paper gives no start; this is ours.
"""

import gamedsl

game = gamedsl.load("polynomial", c=0.25)
rules = ["simgrad", "implicit", "gradconj(alpha=0.2)", "consensus(alpha=0.2)", "sga(alpha=0.2)"]
runs = game.run(rules, rate=1e-4, start={"x": -8, "y": -4}, steps=400_000, every=5)
print(runs)
runs.plot("compare_rules.png")

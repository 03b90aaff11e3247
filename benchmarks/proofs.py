"""The proof that the ring of six has 729 first-order points, beside Codac's `pave` on the same equations.

Both start from the bare region [−2, 2]⁶. Codac encloses the roots in boxes of width 1e-6; it proves none unique.
"""

import sys
from pathlib import Path

import codac
import numpy as np
from timing import race, report

import gamedsl
from gamedsl.proofs.boxes import Budget
from gamedsl.proofs.census import census
from gamedsl.proofs.conditions import of_game
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.region import region_around

N = 6
MODEL = gamedsl.load(Path(__file__).parents[1] / "tests/cases/ring.game", n=N).model


def ours():
    nothing = np.zeros((0, N))
    result = census(MODEL, of_game(Expansion(MODEL), region_around(MODEL, nothing)), nothing, Budget(1e9))
    assert result.complete and len(result.missed) == 3**N


def theirs():
    x = codac.VectorVar(N)
    field = codac.AnalyticFunction(
        [x], codac.vec(*(4 * x[i] * (codac.sqr(x[i]) - 1) - x[(i + 1) % N] for i in range(N)))
    )
    return codac.pave(codac.IntervalVector([[-2, 2]] * N), codac.CtcInverse(field, codac.Vector.zero(N)), 1e-6)


if __name__ == "__main__":
    mine, peer = race(ours, theirs)
    print(f"gamedsl {mine:.3f} s, Codac {codac.__version__} {peer:.3f} s")
    sys.exit(not report("ring of six: Codac's pave over gamedsl's proof", peer / mine, at_least=2))

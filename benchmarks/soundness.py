"""No `complete` or `proved` may be wrong: polynomial games against exact elimination, matrix games against Gambit.

python benchmarks/soundness.py [POLYNOMIAL_GAMES [MATRIX_GAMES]]      (needs the `peers` extra)
"""

import sys
from collections import Counter

import exact_games
import pygambit


def polynomial(seed):
    game, costs, ends = exact_games.polynomial_game(seed)
    solution = game.solve()
    return solution, exact_games.check_polynomial(solution, costs, ends)


def matrix(seed):
    game, a, b = exact_games.matrix_game(seed)
    solution, peer = game.solve(), pygambit.Game.from_arrays(a, b)
    profiles = pygambit.nash.enummixed_solve(peer, rational=True).equilibria
    extremes = [[profile[move] for player in peer.players for move in player.strategies] for profile in profiles]
    return solution, exact_games.check_matrix(solution, a, b, extremes)


def tally(trial, games):
    counts = Counter()
    for seed in range(games):
        solution, wrong = trial(seed)
        for claim in wrong:
            print(f"WRONG, {trial.__name__} game {seed}: {claim}", flush=True)
        counts["wrong"] += len(wrong)
        counts["complete"] += solution.coverage.complete
        counts["everywhere"] += solution.coverage.complete and solution.coverage.everywhere
        counts["continuum"] += not all(point.isolated for point in solution.points)
        counts["equilibria"] += len(solution.equilibria)
        counts["proved"] += sum(point.proved for point in solution.points)
    print(
        f"{games} {trial.__name__} games: {counts['wrong']} wrong claims; {counts['complete']} complete "
        f"({counts['everywhere']} over the whole feasible set), {counts['continuum']} with a continuum; "
        f"{counts['proved']} of {counts['equilibria']} equilibria proved",
        flush=True,
    )
    return counts["wrong"]


if __name__ == "__main__":
    sizes = [*map(int, sys.argv[1:]), *[1000, 200][len(sys.argv) - 1 :]]
    sys.exit(bool(tally(polynomial, sizes[0]) + tally(matrix, sizes[1])))

"""The README's picture: the polynomial game's nine stationary points, each marked by its verdict."""

import gamedsl

solution = gamedsl.load("polynomial").solve()
print(solution)
solution.plot("polynomial.png")

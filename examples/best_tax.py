"""The tax that raises the most revenue from an oligopoly, by gradient ascent through the equilibrium."""

import jax

import gamedsl

jax.config.update("jax_enable_x64", True)

game = gamedsl.parse("""
param tax = 0
param c = [10, 16, 22]

player firm[i in 1..3]: q[i] >= 0

let price = 100 - sum(q)
payoff firm[i] = (price - c[i] - tax) * q[i]
report revenue = tax * sum(q)
""")
equilibrium = game.equilibrium()
revenue_and_slope = jax.jit(jax.value_and_grad(lambda tax: equilibrium(tax=tax).reports["revenue"]))

tax = 0.0
for step in range(50):
    revenue, slope = revenue_and_slope(tax)
    print(f"step {step:2}: tax {tax:7.4f}, revenue {revenue:9.4f}, slope {slope:8.4f}")
    if abs(slope) < 1e-5:
        break
    tax += 0.6 * float(slope)

print(f"The best tax is {tax:.4f}: half the gap between the highest price, 100, and the mean cost, 16.")

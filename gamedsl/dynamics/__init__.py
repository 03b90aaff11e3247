"""Conjectures, learning rules, and the one loop that runs them."""

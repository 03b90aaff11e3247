"""Equilibria: their conditions, the search for them, and their verdicts."""

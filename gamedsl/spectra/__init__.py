"""Eigenvalues of learning rules, and what they say about a point."""

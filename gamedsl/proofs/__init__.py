"""Proofs about a game: convexity, uniqueness, all first-order points, and bounds on deviations."""

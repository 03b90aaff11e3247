"""Games in which players expect reactions."""

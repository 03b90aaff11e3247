"""Verdicts and stability for the points that were found."""

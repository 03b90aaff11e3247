"""A game written out as mathematics, in plain text and in LaTeX. Knows no JAX."""

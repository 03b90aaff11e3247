"""The checked game: terms, players and action sets. Knows no JAX."""

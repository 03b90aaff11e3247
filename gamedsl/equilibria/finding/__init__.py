"""Finding the solutions of the first-order conditions."""

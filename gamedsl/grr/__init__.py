"""Game Ridge Rider: diverse solutions, by branching along eigenvectors (Lorraine et al. 2021)."""

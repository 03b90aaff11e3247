"""How equilibria and learning change as params move."""

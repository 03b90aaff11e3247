"""Results as matplotlib figures. Each kind has `draw(result, figure)`."""

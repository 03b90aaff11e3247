"""From text to a checked model: parsing, names, shapes and diagnostics. Knows no JAX."""

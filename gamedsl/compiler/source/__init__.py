"""Writes JAX functions out as Python that needs only JAX and NumPy."""

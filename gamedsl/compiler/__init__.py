"""Turns a model into JAX functions, and those into fast, cached programs."""

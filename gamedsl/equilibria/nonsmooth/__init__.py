"""Kinks, jumps and the edges of domains."""

"""Data sets as arrays, noise models and splits."""

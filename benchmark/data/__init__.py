"""Data sets, noise and splits, and the readers of users' files."""

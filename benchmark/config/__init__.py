"""Experiments, recipes and run specs, as plain values."""

"""Trained models that the user keeps: `train`, `predict` and their file."""

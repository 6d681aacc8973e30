"""Backbones, recipes, batches, the one training loop, and scoring."""

"""Backbones, heads and pretrained models."""

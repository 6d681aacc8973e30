"""Stored runs: their records, the results folder, and the choice of epoch and trial."""

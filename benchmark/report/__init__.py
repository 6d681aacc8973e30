"""Stored results as tables and figures. Imports no torch."""

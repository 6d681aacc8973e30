"""The result files. No other code knows their format."""

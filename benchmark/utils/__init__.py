"""Errors, hashes, files and signals. Nothing here knows about runs."""

"""Runs on Dask workers. Each hosts the same worker processes that a local command starts."""

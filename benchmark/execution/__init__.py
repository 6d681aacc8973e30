"""From jobs to stored runs, on local worker processes or on a Dask cluster."""

"""From an experiment to checked jobs, one for each run."""

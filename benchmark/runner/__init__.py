"""From an experiment to run specs, and their execution."""

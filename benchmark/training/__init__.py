"""Training one run in this process. Start at `train_run.py`."""

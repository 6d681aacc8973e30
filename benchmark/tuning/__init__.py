"""Equal tuning for every method: the trials, and the choice among them."""

"""Several annotators' labels for each sample, and the ways to make one label of them."""

"""From out-of-sample probabilities to the labels that are likely to be wrong."""

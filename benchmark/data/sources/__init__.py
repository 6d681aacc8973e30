"""From a name, a path or a Python object to a checked data set."""

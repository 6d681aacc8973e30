"""From a table's file to its labels and features."""

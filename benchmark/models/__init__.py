"""A saved model: its file, and its predictions."""

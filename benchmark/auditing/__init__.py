"""Finding the wrong labels in the user's data."""

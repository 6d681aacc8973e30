"""A copy of the user's data in its own format, with some labels changed and some samples gone."""

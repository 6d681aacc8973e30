"""Published tables, and the protocols that should reproduce them."""

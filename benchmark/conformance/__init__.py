"""What every method must do, as checks that run on the registry and on plugins."""

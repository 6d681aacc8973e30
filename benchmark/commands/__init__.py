"""What each command does. The Python API and the command line both call these."""

"""The engine timed beside plain PyTorch."""

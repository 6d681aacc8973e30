"""The user's own data: files, folders and Python objects, as checked arrays."""

"""LoadedData that several methods use."""

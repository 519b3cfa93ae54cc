"""The commands, the Python API, and what needs both extraction and training."""

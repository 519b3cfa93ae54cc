"""The Python API, and the jobs that need both extraction and training."""

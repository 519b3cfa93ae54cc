"""Media files to frames and samples. Runs in worker processes, which never import torch."""

"""Finding recordings, and decoding them in worker processes that never import torch."""

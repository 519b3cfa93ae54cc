"""Finding and opening pretrained models."""

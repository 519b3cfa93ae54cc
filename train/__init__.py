"""The stages, their training, and decoding to pairs."""

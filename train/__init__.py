"""The stages, their training, and choosing pairs and spans."""

"""Features that were made elsewhere: reading their files, and joining their rows to an index."""

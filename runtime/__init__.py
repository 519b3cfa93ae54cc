"""Errors, files, progress and devices. Nothing here knows of conversations."""

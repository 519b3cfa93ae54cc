"""Conversations: their types, the files that they come in, and how their features are stored."""

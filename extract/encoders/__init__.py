"""Encoders: text, samples or frames to the arrays of a store's rows. None imports torch until it is loaded."""

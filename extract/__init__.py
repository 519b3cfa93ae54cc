"""Decoding, encoders and the extraction job."""

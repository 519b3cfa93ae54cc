"""Corpus types, readers and the HDF5 formats."""

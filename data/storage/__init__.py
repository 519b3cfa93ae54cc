"""The HDF5 files: the index, the stores, and their unfinished parts."""

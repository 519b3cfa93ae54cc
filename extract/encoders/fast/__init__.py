"""Forward passes of our own, built from a checkpoint's weights, that give the libraries' features sooner."""

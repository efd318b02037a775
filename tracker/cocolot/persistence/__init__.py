"""A tracker's state as plain tensors, and the file of a saved target."""

"""SAM 2.1 at a fixed, small input size, with the key names of its checkpoints on the model hub."""

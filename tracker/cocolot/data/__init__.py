"""Data sets, labels and result files as they are distributed, and synthetic sequences."""

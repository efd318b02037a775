"""Checkpoint files: the readers of foreign formats, and the store of imported weights."""

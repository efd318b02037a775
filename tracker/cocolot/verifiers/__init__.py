"""Judges of proposed boxes, learned online."""

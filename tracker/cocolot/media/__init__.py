"""Frames in; tracks, masks and overlays out."""

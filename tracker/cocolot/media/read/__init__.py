"""Readers of image files, videos and tables."""

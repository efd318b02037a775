"""Performance measures, as array functions."""

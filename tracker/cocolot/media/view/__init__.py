"""The window, the progress bar, and drawing results on frames."""

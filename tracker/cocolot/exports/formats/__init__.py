"""One module for each export format, with a function that writes a `TrackedVideo` to a path."""

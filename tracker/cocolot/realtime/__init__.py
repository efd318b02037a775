"""Real-time mode: a worker thread runs the synchronous tracker, and optical flow propagates its late results."""

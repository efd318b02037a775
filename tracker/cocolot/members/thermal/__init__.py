"""Trackers of the VOT-TIR2015 challenge, which need no weights."""

"""Trackers that propose boxes."""

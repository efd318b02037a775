"""Changing a saved track, and tracking again only the frames that a change affects."""

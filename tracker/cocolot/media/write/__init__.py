"""Writers of tracks, masks and overlays, and the checks that keep them from overwriting anything."""

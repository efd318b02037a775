"""Everything that imports `vot` or `trax`."""

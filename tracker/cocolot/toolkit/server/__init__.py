"""The TraX process that the toolkit starts, as `python -m cocolot.toolkit.server`."""

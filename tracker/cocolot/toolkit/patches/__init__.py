"""The plugin, and the patches that it applies to the toolkit."""

"""The networks of the published tracker, and the import of their checkpoints."""

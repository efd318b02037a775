"""Labels, trajectories and videos from a saved track, with no tracking done again."""

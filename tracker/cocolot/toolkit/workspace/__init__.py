"""Creating, opening and evaluating a toolkit workspace."""

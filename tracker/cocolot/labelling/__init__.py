"""From a video and annotations to finished tracks: corrections, both directions, checkpoints and batches."""

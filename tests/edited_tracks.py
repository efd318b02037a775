"""A track that is edited and tracked in this process, with HotSpot."""

from pathlib import Path

import numpy as np

from cocolot import Box, MultiTracker
from cocolot.labelling.editing.editor import TrackEditor
from cocolot.labelling.editing.runner import PassRunner
from cocolot.labelling.editing.scheduler import PassScheduler
from cocolot.labelling.editing.track_file import TrackFile
from cocolot.media.frames import Source
from media_clips import HEIGHT, WIDTH, get_true_box


class EditedTrack:
    def __init__(self, video_path, track_path="track.csv"):
        self.file = TrackFile(Path(track_path), video_path)
        self.editor = TrackEditor(self.file)
        self.scheduler = PassScheduler(self.editor)
        trackers = MultiTracker("HotSpot"), MultiTracker("HotSpot")
        self.runner = PassRunner(Source(video_path), WIDTH * HEIGHT * 3, *trackers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()

    def add_target(self, frame_index, square=0):
        return self.editor.add_target(frame_index, Box(*get_true_box(frame_index, square))).target_id

    def run_steps(self, max_count=1000):
        """Track and save. Return the steps."""
        steps = []
        while len(steps) < max_count and (step := self.scheduler.plan_step()):
            self.scheduler.apply_results(step, self.runner.run_step(step))
            steps.append(step)
        self.editor.save_track()
        return steps

    def track_frames(self):
        """Return the frames that were tracked, in order."""
        return [step.frame_index for step in self.run_steps()]

    def assert_on_square(self, target_id, frame_indices, square=0):
        rows = self.editor.targets[target_id].rows[list(frame_indices)]
        assert rows["visible"].all()
        np.testing.assert_allclose(rows["box"], [get_true_box(index, square) for index in frame_indices], atol=1.5)


def write_drifting_track(path, frame_count, drift_indices):
    """Write the target "it" on the first square, but on the second, with a low confidence, on `drift_indices`."""
    lines = ["frame,target,x,y,w,h,confidence,visible"]
    for frame_index in range(frame_count):
        has_drifted = frame_index in drift_indices
        box = ",".join(map(str, get_true_box(frame_index, int(has_drifted))))
        lines.append(f"{frame_index},it,{box},{0.4 if has_drifted else 0.9},1")
    Path(path).write_text("\n".join(lines) + "\n")

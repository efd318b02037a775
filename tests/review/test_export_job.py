import threading
from pathlib import Path

from cocolot.exports.export import export_tracks
from cocolot.review import export_job
from edited_tracks import EditedTrack, write_drifting_track
from media_clips import render_scenes, save_directory, wait_until


def test_a_cancelled_or_failed_export_leaves_no_files(monkeypatch):
    has_started = threading.Event()

    def export_until_cancelled(*arguments, report_progress, **options):
        def wait_for_cancellation(frame_count):
            has_started.set()
            wait_until(lambda: report_progress(frame_count))

        export_tracks(*arguments, report_progress=wait_for_cancellation, **options)

    monkeypatch.setattr(export_job, "export_tracks", export_until_cancelled)
    write_drifting_track("track.csv", 4, ())
    with EditedTrack(save_directory(Path("frames"), render_scenes(4))) as track:
        job = export_job.ExportJob(track.file, "coco", include_images=True)
        assert has_started.wait(60)
        job.cancel()
        assert job.status == "cancelled"
        job = export_job.ExportJob(track.file, "label-studio", include_images=True)
        wait_until(lambda: job.status == "failed")
        assert "needs a video file" in job.describe_state()["error"]
    assert not list(Path().glob("track-*"))

import pytest

from media_clips import render_scenes, save_directory, save_video


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A working directory with the same ten frames in a.mkv and frames/, and no screen."""
    monkeypatch.chdir(tmp_path)
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    save_video(tmp_path / "a.mkv", render_scenes(10), "ffv1", "bgr0")
    save_directory(tmp_path / "frames", render_scenes(10))

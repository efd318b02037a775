import pytest

from saved_tracks import save_inputs


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_inputs()

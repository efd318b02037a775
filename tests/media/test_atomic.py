import pytest

from cocolot.media.write.atomic import write_atomically


def test_the_old_file_stands_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert (path.read_text(), temporary_path.suffix) == ("old", ".txt")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["new"]


def test_a_failure_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("ne")
        raise KeyboardInterrupt
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_without_overwrite_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "a.txt"
    with pytest.raises(FileExistsError), write_atomically(path, overwrite=False) as temporary_path:
        temporary_path.write_text("second")
        path.write_text("first")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["first"]

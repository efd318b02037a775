import pytest

from cocolot import CocolotError
from cocolot.media.read.address import describe_url, normalize_url


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("rtsp://me:secret@camera.test:554/secret?key=secret", "camera.test"),
        ("rtsp://me:sec/ret@camera.test/live", "camera.test"),
        ("rtsp://me:sec@ret@camera.test/live", "camera.test"),
        ("rtsp://me:sec?r#et@camera.test", "camera.test"),
        ("rtsp://[::1]:554/secret", "[::1]"),
        ("http://camera.test/live?user=me@secret", "camera.test"),
        ("srt://camera.test:9000?passphrase=secret", "camera.test"),
        ("rtsp;//camera.test/secret", "camera.test"),
        ("rtsp://me:12/34@camera.test/live", None),
        ("rtsp://me:s@ec/ret@camera.test/live", None),
        ("http://camera.test:80/live?user=me@secret", None),
    ],
)
def test_a_url_is_named_by_its_host_or_not_at_all(url, host):
    assert describe_url(url) == (f"The stream from {host}" if host else "The stream")


def test_an_unescaped_slash_in_a_password_is_refused_with_the_remedy():
    with pytest.raises(CocolotError, match="write / as %2F") as caught:
        normalize_url("rtsp://me:sec/ret@camera.test/live")
    assert "sec" not in str(caught.value)

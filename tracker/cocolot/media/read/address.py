"""Stream URLs, which may hold a secret in any part but the host."""

import re

from cocolot.errors import CocolotError

VALID_SCHEME = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
# Also matches mistyped forms: "rtsp:/", "rtsp//", "rtsp;//", "rtsp:\\", "://".
ANY_SCHEME = re.compile(
    r"\W*([\w+.-]{2,} *[:;]+ *[/\\]+|(rt[a-z]{1,3}|ht+ps?|srt|udp|tcp|ftp)//+)|\s*://", re.IGNORECASE
)
HOST = re.compile(r"\[[\da-f:.]+\]|[\w.-]+", re.IGNORECASE)


def is_url_like(text: str) -> bool:
    """Return whether `text` may be a URL, even one with a mistyped scheme or none."""
    return bool(ANY_SCHEME.match(text) or re.search(r":.*@|\?.*=|^[\d.]{7,}[:/]|^[\w.-]+:\d+/", text))


def describe_url(url: str) -> str:
    """Return a name for messages that holds the host of `url` and no more, or not even that if it is ambiguous."""
    authority, remainder = _split_authority(url)
    if "@" in remainder:
        # The "@" either ends a password with an unescaped "/", or is part of the path or query.
        if "@" not in authority and remainder.count("@") == 1 and _has_invalid_port(authority):
            authority = _split_authority("://" + remainder.partition("@")[2])[0]
        elif not re.fullmatch(r"[\w-]+(\.[\w-]+)+", authority):
            return "The stream"
    host = HOST.match(authority.rpartition("@")[2])
    return f"The stream from {host[0]}" if host else "The stream"


def normalize_url(url: str) -> str:
    """Return `url` with its scheme in lower case, as FFmpeg needs it.

    Raises for a URL that FFmpeg would take for a file name, or would send to a host named like its user.
    """
    if not VALID_SCHEME.match(url):
        raise CocolotError(f"{describe_url(url)} has no valid scheme. Begin its URL with one, such as rtsp://.")
    if _has_invalid_port(_split_authority(url)[0]):
        raise CocolotError(
            f"{describe_url(url)} has an invalid URL. In a password, write / as %2F, ? as %3F, # as %23 and @ as %40."
        )
    return VALID_SCHEME.sub(lambda scheme: scheme[0].lower(), url, count=1)


def _split_authority(url: str) -> tuple[str, str]:
    scheme = ANY_SCHEME.match(url)
    authority, *remainder = re.split(r"[/?#\\]", url[scheme.end() if scheme else 0 :], maxsplit=1)
    return authority, "".join(remainder)


def _has_invalid_port(authority: str) -> bool:
    return not re.fullmatch(r"(\[.*\]|[^:]*)(:\d+)?", authority.rpartition("@")[2])

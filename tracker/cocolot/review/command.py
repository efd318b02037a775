"""`cocolot review`: opens the track, prints the page's address, and serves it until it is interrupted."""

import os
import socket
import sys
import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Any

from aiohttp import web

from cocolot.errors import CocolotError
from cocolot.media.view.window import has_screen
from cocolot.review.server import LOOPBACK_ADDRESS, ReviewServer
from cocolot.review.session import ReviewSession


def serve_review(video: str, track_path: Path | None, port: int, open_browser: bool, **options: Any) -> None:
    """`port` 0 selects a free one. `options` are those of `ReviewSession`."""
    video_path = Path(os.path.expanduser(video))  # noqa: PTH111
    if not video or not (video_path.is_file() or video_path.is_dir()):
        raise CocolotError(f"There is no file or directory named {video!r}. Save a camera or a stream to a file first.")
    track_path = track_path.expanduser() if track_path else get_default_track_path(video_path)
    with _listen_on_loopback(port) as listener:
        print(f"Opening {video}. Changes are saved in {track_path}.", file=sys.stderr)
        with closing(ReviewSession(video_path, track_path, **options)) as session:
            server, port = ReviewServer(session), listener.getsockname()[1]
            origin = f"http://{LOOPBACK_ADDRESS}:{port}"
            print(origin + server.page_path, flush=True)
            tunnel_hint = (
                ""
                if has_screen()
                else f" From another machine, first run: ssh -L {port}:{LOOPBACK_ADDRESS}:{port} HOST"
            )
            print(f"Open that address in a browser. Ctrl-C stops the server.{tunnel_hint}", file=sys.stderr)
            if open_browser and has_screen():
                threading.Thread(target=webbrowser.open, args=[origin + server.launch_path], daemon=True).start()
            web.run_app(
                server.create_application(),
                sock=listener,
                print=None,
                access_log=None,
                handler_cancellation=True,
                shutdown_timeout=1.0,
            )


def get_default_track_path(video_path: Path) -> Path:
    """The suffix stays in the name, so that a.mp4 and a.mov never share a track."""
    if video_path.name in ("", ".."):
        video_path = video_path.resolve()
    return video_path.with_name(f"{video_path.name}.csv")


def _listen_on_loopback(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise CocolotError(
            f"--port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another, or none."
        ) from None

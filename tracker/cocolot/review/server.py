"""The HTTP server of the page. Every path begins with a secret token, so no cookie or header has to carry one."""

import asyncio
import secrets
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from cocolot.errors import CocolotError
from cocolot.review.errors import ConflictError, describe_error
from cocolot.review.messages import EDIT_ADAPTER, ExportRequest, SegmentRequest
from cocolot.review.session import ReviewSession

LOOPBACK_ADDRESS = "127.0.0.1"
# Any port is accepted, as an SSH tunnel may listen on another one.
ALLOWED_HOSTS = (LOOPBACK_ADDRESS, "localhost", "::1")
MAX_BODY_BYTES = 64 << 10
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReviewServer:
    """`launch_path` redirects to the page once. Unlike the token, it may be shown in a browser's command line."""

    def __init__(self, session: ReviewSession) -> None:
        self._session = session
        self.page_path, self.launch_path = (f"/{secrets.token_urlsafe(24)}/" for _ in range(2))
        self._is_launched = False
        self._static_files = {
            item.name: item.read_bytes() for item in files("cocolot.review").joinpath("static").iterdir()
        }

    def create_application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard_request], client_max_size=MAX_BODY_BYTES)
        session, root = self._session, self.page_path
        application.add_routes(
            [
                web.get(root, self._get_static_file),
                web.get(root + "api/video", self._create_handler(session.describe_video)),
                web.get(root + "api/state", self._get_state),
                web.get(root + "frames/{frame_index}", self._get_frame),
                web.get(root + "previews/{frame_index}", self._get_preview),
                web.get(root + "{name}", self._get_static_file),
                web.post(root + "api/edit", self._create_handler(session.apply_edit, EDIT_ADAPTER.validate_json)),
                web.post(
                    root + "api/segment",
                    self._create_handler(session.segment_points, SegmentRequest.model_validate_json),
                ),
                web.post(root + "api/stop", self._create_handler(session.stop_tracking)),
                web.post(root + "api/resume", self._create_handler(session.resume_tracking)),
                web.post(
                    root + "api/export", self._create_handler(session.start_export, ExportRequest.model_validate_json)
                ),
                web.post(root + "api/cancel-export", self._create_handler(session.cancel_export)),
            ]
        )
        return application

    @web.middleware
    async def _guard_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            response = self._check_access(request) or await handler(request)
        except web.HTTPException as error:
            response = _create_error(error.status, f"{error.reason}. Reload the page.")
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc'])) or 'body'}: {item['msg']}" for item in error.errors()[:3])
            response = _create_error(400, f"The request is invalid. {'; '.join(problems)}.")
        except Exception as error:
            status = 409 if isinstance(error, ConflictError) else 400 if isinstance(error, CocolotError) else 500
            response = _create_error(status, describe_error(error))
        response.headers.update(RESPONSE_HEADERS)
        return response

    def _check_access(self, request: web.Request) -> web.Response | None:
        """Return a response for a request that must not reach a handler."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if _parse_host_name(host) not in ALLOWED_HOSTS:
            return _create_error(403, f"The Host header must name {LOOPBACK_ADDRESS} or localhost. Use an SSH tunnel.")
        if origin != f"http://{host}" and (origin is not None or request.method not in ("GET", "HEAD")):
            return _create_error(403, "The Origin header must be the page's own. Use the page.")
        prefix = f"{request.path}/"[: len(self.page_path)].encode(errors="replace")
        if secrets.compare_digest(prefix, self.page_path.encode()):
            return None if request.path.startswith(self.page_path) else self._create_redirect()
        if secrets.compare_digest(prefix, self.launch_path.encode()) and not self._is_launched:
            self._is_launched = True
            return self._create_redirect()
        return _create_error(403, "The address lacks this server's token. Open the one that `cocolot review` printed.")

    def _create_redirect(self) -> web.Response:
        return web.Response(status=303, headers={"Location": self.page_path})

    def _create_handler(
        self, method: Callable[..., object], parse_body: Callable[[bytes], object] | None = None
    ) -> Handler:
        """Return a handler that calls `method` on a thread, with any parsed body, and responds with its value."""

        async def handle_request(request: web.Request) -> web.Response:
            arguments = [parse_body(await request.read())] if parse_body else []
            return await asyncio.to_thread(lambda: web.json_response(method(*arguments)))

        return handle_request

    async def _get_static_file(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        if name not in self._static_files:
            raise web.HTTPNotFound
        content_type = CONTENT_TYPES[PurePath(name).suffix]
        return web.Response(body=self._static_files[name], content_type=content_type, charset="utf-8")

    async def _get_state(self, request: web.Request) -> web.Response:
        since_revision = _parse_integer(request.query.get("since", "0"), "since")
        return await asyncio.to_thread(lambda: web.json_response(self._session.describe_state(since_revision)))

    async def _get_frame(self, request: web.Request) -> web.Response:
        frame_index = _parse_integer(request.match_info["frame_index"], "The frame")
        self._session.editor.check_frame(frame_index, must_be_stored=False)
        data = await asyncio.wrap_future(self._session.frames.request_frame(frame_index))
        return web.Response(body=data, content_type="image/jpeg")

    async def _get_preview(self, request: web.Request) -> web.Response:
        frame_index = _parse_integer(request.match_info["frame_index"], "The frame")
        data = await asyncio.to_thread(self._session.previews.read_preview, frame_index)
        return web.Response(body=data, content_type="image/jpeg")


def _create_error(status: int, message: str) -> web.Response:
    return web.Response(
        status=status, body=message.encode(errors="replace"), content_type="text/plain", charset="utf-8"
    )


def _parse_host_name(host: str) -> str | None:
    try:
        return None if set(host) & set("@/?#") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _parse_integer(text: str, name: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise CocolotError(f"{name} must be an integer >= 0, got {text!r}.")
    return int(text)

"""The pipe to the toolkit, which carries the protocol and takes nothing else but whole lines of ASCII."""

import faulthandler
import os
import re
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

LOG_TAIL = 16384
READ_BYTES = 65536
ESCAPED_BYTE = re.compile(rb"[%\x80-\xff]")


def ascii_line(text: str) -> str:
    """`text` on one line, with other characters written as escapes."""
    return " ".join(text.split()).encode("ascii", "backslashreplace").decode()


def decode_request_path(encoded_path: str) -> Path:
    """Return the path that the client sent, from the percent-encoded one in a request."""
    return Path(os.fsdecode(unquote_to_bytes(encoded_path)))


def _relay_requests(source_descriptor: int, destination_descriptor: int) -> None:
    with suppress(OSError), open(destination_descriptor, "wb") as destination:
        while chunk := os.read(source_descriptor, READ_BYTES):
            destination.write(ESCAPED_BYTE.sub(lambda match: b"%%%02X" % ord(match[0]), chunk))
            destination.flush()


class Pipe:
    """Keeps standard output for the protocol, and sends all that the process prints to a temporary file instead.

    The TraX library's parser fails on bytes above 127, so a thread percent-encodes the requests before it reads them.
    """

    def __init__(self) -> None:
        self._descriptor = os.dup(1)
        input_descriptor = int(os.environ.get("TRAX_IN", 0))
        if port := os.environ.pop("TRAX_SOCKET", None):
            connection = socket.create_connection(("127.0.0.1", int(port)))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            input_descriptor = connection.detach()
            os.environ["TRAX_OUT"] = str(input_descriptor)
        os.environ.setdefault("TRAX_OUT", str(self._descriptor))
        read_descriptor, write_descriptor = os.pipe()
        os.environ["TRAX_IN"] = str(read_descriptor)
        threading.Thread(target=_relay_requests, args=(input_descriptor, write_descriptor), daemon=True).start()
        faulthandler.enable(self._descriptor)
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as the process)
        for descriptor in (1, 2):
            os.dup2(self._log.fileno(), descriptor)

    def forward_log(self) -> None:
        """Passes on the end of what was printed, which the toolkit saves in the workspace's `logs` after a failure."""
        sys.stdout.flush()
        sys.stderr.flush()
        self._log.seek(max(self._log.tell() - LOG_TAIL, 0))
        lines = self._log.read().decode("ascii", "backslashreplace").splitlines()
        os.write(self._descriptor, "".join(f"| {line}\n" for line in lines).encode())

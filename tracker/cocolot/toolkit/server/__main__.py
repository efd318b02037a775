"""The tracker process that the toolkit starts. It is set up by variables, as the toolkit passes it no arguments."""

import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import trax

from cocolot.errors import CocolotError
from cocolot.media.frames import read_image
from cocolot.toolkit.registry import ABSENCES, CHANNELS
from cocolot.toolkit.server.pipe import Pipe, ascii_line, decode_request_path
from cocolot.toolkit.server.session import Session


def main() -> int:
    pipe = Pipe()
    server, channel = None, CHANNELS[0]
    try:
        os.chdir(os.environ.get("COCOLOT_TOOLKIT_FOLDER", "."))
        channel = _choice("COCOLOT_CHANNEL", CHANNELS)
        session = Session.start(_preset(), empty_masks=_choice("COCOLOT_ABSENT", ABSENCES) == "empty")
        # The toolkit's timeout starts with the handshake.
        server = _handshake(channel)
        _serve(server, session, channel)
        return 0
    except (CocolotError, OSError) as error:
        reason = str(error)
    except Exception as error:
        traceback.print_exc()
        reason = f"{type(error).__name__}: {error}. The traceback is in the tracker's log."
    with suppress(trax.TraxException, OSError):
        if server is None:
            # The toolkit shows a reason only if it comes in answer to a request.
            server = _handshake(channel)
            server.wait()
        pipe.forward_log()
        server.quit(ascii_line(reason))
    return 1


def _handshake(channel: str) -> trax.Server:
    regions = [trax.Region.RECTANGLE, trax.Region.POLYGON, trax.Region.MASK]
    return trax.Server(regions, [trax.Image.PATH], [channel], "CoCoLoT", multiobject=True)


def _serve(server: trax.Server, session: Session, channel: str) -> None:
    while (request := server.wait()).type != trax.TraxStatus.QUIT:
        if request.type == trax.TraxStatus.INITIALIZE:
            session.reset()
        # Resolved, a link that the plugin made is named in messages by the user's own path.
        image = read_image(decode_request_path(request.image[channel].path()).resolve())
        server.status(session.step(image, [region for region, _ in request.objects or []]))


def _choice(variable: str, choices: tuple[str, ...]) -> str:
    value = os.environ.get(variable) or choices[0]
    if value not in choices:
        raise CocolotError(f"{variable} cannot be {value!r}. Use one of {', '.join(choices)}.")
    return value


def _preset() -> str:
    """The preset's name or file. The toolkit sets PYTHONPATH to the folder of trackers.ini, where a path starts."""
    name = os.environ.get("COCOLOT_PRESET") or "CoCoLoT"
    files = (Path(folder, name) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return next((str(file) for file in files if file.is_file()), name)


if __name__ == "__main__":
    sys.exit(main())

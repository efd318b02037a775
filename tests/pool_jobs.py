"""A job that worker processes can import."""

import os
from dataclasses import dataclass

from cocolot.errors import CocolotError


@dataclass(frozen=True)
class ScriptedJob:
    action: str
    frame_count = 1

    def __str__(self):
        return self.action

    def run(self):
        if self.action == "exit":
            os._exit(1)
        if self.action in ("reject", "crash"):
            raise (CocolotError if self.action == "reject" else KeyError)("no frames")
        return self.action.upper()

"""Randomly initialized weights find no target, so the paper's verifier would never update. This policy forces it."""

import json
from dataclasses import replace
from pathlib import Path

from cocolot.fusion.base import Decision, Evidence
from cocolot.fusion.preset import load_preset
from cocolot.fusion.vote import Vote, VoteSettings
from cocolot.geometry.box import Box
from cocolot.toolkit.registry import resolve_preset_name


class ForcedUpdateSettings(VoteSettings):
    def start(self, box: Box, frame: Box) -> Vote:
        return ForcedUpdate(self, box)


class ForcedUpdate(Vote):
    """The verifier learns from every frame, as it does while a target is tracked."""

    def decide(self, evidence: Evidence) -> Decision:
        return replace(super().decide(evidence), learn=True)


def write_forced_update_preset(name: str, temporary_directory: Path) -> str:
    """The preset to time in place of `name`. It is a file, so that the command and the TraX process can take it."""
    preset = load_preset(name)
    if preset.policy["name"] != "vote" or preset.verifier != "mdnet":
        return name
    settings = {f"policy.{key}": value for key, value in preset.policy.items()}
    settings |= {"extends": resolve_preset_name(name), "policy.name": f"{__name__}.{ForcedUpdateSettings.__name__}"}
    path = temporary_directory / "held.toml"
    path.write_text("".join(f"{key} = {json.dumps(x, ensure_ascii=False)}\n" for key, x in settings.items()), "utf-8")
    return str(path)

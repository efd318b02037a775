"""Presets: TOML files that name a tracker's parts and set its policy."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from cocolot.errors import CocolotError
from cocolot.fusion import parts
from cocolot.fusion.base import PolicySettings
from cocolot.fusion.migration import migrate_preset

FOLDER = Path(__file__).parent / "presets"


class Preset(BaseModel):
    """A preset with all that it extends merged in. `parts` holds the settings of members and verifier by name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    members: list[str]
    verifier: str | None = None
    policy: dict[str, Any]
    parts: dict[str, dict[str, Any]] = {}

    def policy_settings(self) -> PolicySettings:
        table = dict(self.policy)
        if "name" not in table:
            raise CocolotError(f"[policy] lacks a name. Add one of {', '.join(parts.POLICIES)}.")
        model = parts.find(str(table.pop("name")), parts.POLICIES, PolicySettings)
        try:
            settings: PolicySettings = model(**table)
        except ValidationError as error:
            raise CocolotError(parts.explain(error, "[policy]", list(model.model_fields))) from None
        if settings.members != len(self.members):
            raise CocolotError(f"The policy takes {settings.members} members, but `members` names {len(self.members)}.")
        if settings.needs_verifier and not self.verifier:
            raise CocolotError(f"The policy needs a verifier. Set `verifier` to one of {', '.join(parts.VERIFIERS)}.")
        return settings


def preset_names() -> list[str]:
    """The trackers that come with the package. Those in subfolders, named `folder/name`, are not listed."""
    return sorted((path.stem for path in FOLDER.glob("*.toml")), key=str.lower)


def load_preset(name: str | os.PathLike[str]) -> Preset:
    """Reads and validates a preset, given by its name in any letter case or by the path of a TOML file."""
    path = _locate(os.fspath(name), Path())
    try:
        preset = Preset(**_read(path, ()))
        preset.policy_settings()
    except ValidationError as error:
        raise CocolotError(parts.explain(error, str(path), ["extends", *Preset.model_fields])) from None
    except CocolotError as error:
        raise CocolotError(f"{path}: {error}") from None
    return preset


def _locate(name: str, beside: Path) -> Path:
    built_in = {path.relative_to(FOLDER).with_suffix("").as_posix().lower(): path for path in FOLDER.rglob("*.toml")}
    path = built_in.get(name.lower(), beside / Path(name).expanduser())
    if not path.is_file():
        raise CocolotError(
            f"There is no preset or file named {name!r}. Use one of {', '.join(preset_names())}, or a TOML file's path."
        )
    return path.resolve()


def _read(path: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    if path in chain:
        raise CocolotError(f"{path.name} extends itself. Remove an `extends` line.")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CocolotError(f"{path.name} cannot be read as TOML in UTF-8: {error}. Correct the file.") from None
    base = _read(_locate(str(table.pop("extends")), path.parent), (*chain, path)) if "extends" in table else {}
    table = migrate_preset(table, base)
    policy = table.get("policy")
    if isinstance(policy, dict) and isinstance(policy.get("parameters"), str):
        policy["parameters"] = str(path.parent / Path(policy["parameters"]).expanduser())
    if isinstance(policy, dict) and "name" in policy and policy["name"] != base.get("policy", {}).get("name"):
        base.pop("policy", None)
    merged = _merge(base, table)
    if isinstance(table.get("parts"), dict) and isinstance(merged.get("members"), list):
        for part in table["parts"]:
            if part not in (*merged["members"], merged.get("verifier")):
                raise CocolotError(
                    f"[parts.{part}] sets up a part that is not used. Name it in `members` or `verifier`."
                )
    return merged


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }

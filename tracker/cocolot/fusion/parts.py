"""Building a preset's parts by name."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from cocolot.errors import CocolotError
from cocolot.runtime.settings import Runtime

MEMBERS = {
    "segmenter": "cocolot.members.segmenter.member.Segmenter",
    "filter": "cocolot.members.filter.member.Filter",
    "stark": "cocolot.members.paper.stark.Stark",
    "superdimp": "cocolot.members.paper.superdimp.SuperDimp",
    "srdcfir": "cocolot.members.thermal.srdcfir.SrdcfIr",
    "hotspot": "cocolot.members.thermal.hotspot.HotSpot",
    "adapter": "cocolot.members.adapter.TrackerAdapter",
}
VERIFIERS = {
    "dino": "cocolot.verifiers.dino.DinoVerifier",
    "mdnet": "cocolot.verifiers.mdnet.MdnetVerifier",
}
POLICIES = {
    "guarded": "cocolot.fusion.guarded.GuardedSettings",
    "vote": "cocolot.fusion.vote.VoteSettings",
    "alone": "cocolot.fusion.alone.AloneSettings",
}


def find(name: str, known: Mapping[str, str], base: type) -> Any:
    """The subclass of `base` with this short name or dotted path."""
    kind = base.__name__.removesuffix("Settings").lower()
    remedy = f"Use one of {', '.join(known)}, or the dotted path of a subclass of {base.__module__}.{base.__name__}."
    path = known.get(name.lower(), name)
    if "." not in path and ":" not in path:
        raise CocolotError(f"There is no {kind} named {name!r}. {remedy}")
    try:
        found = pkgutil.resolve_name(path if ":" in path else ":".join(path.rsplit(".", 1)))
    except (ImportError, AttributeError, ValueError) as error:
        raise CocolotError(f"The {kind} {name!r} cannot be imported: {error}. {remedy}") from error
    if not (inspect.isclass(found) and issubclass(found, base)) or inspect.isabstract(found):
        raise CocolotError(f"{name!r} is not a complete {kind}. {remedy}")
    return found


def build[Part](part: type[Part], name: str, runtime: Runtime, settings: Mapping[str, Any]) -> Part:
    """Makes a member or a verifier, after checking `settings` against its constructor's annotations."""
    fields: dict[str, Any] = {
        key: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for key, p in list(inspect.signature(part, eval_str=True).parameters.items())[1:]
    }
    model = create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
    try:
        checked = model(**settings)
    except ValidationError as error:
        raise CocolotError(explain(error, f"[parts.{name}]", list(fields))) from None
    return part(runtime, **dict(checked))  # type: ignore[call-arg]


def explain(error: ValidationError, table: str, known: list[str]) -> str:
    """The first fault in a table of settings, with its remedy."""
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"{table} has no setting {key!r}. Its settings are: {', '.join(known) or 'none'}."
    if fault["type"] == "missing":
        return f"{table} lacks the setting {key!r}. Add it."
    return f"{table} has a wrong value{f' {key} = ' + repr(fault['input']) if key else ''}. {fault['msg']}."

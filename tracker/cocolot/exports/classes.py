"""The classes of targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cocolot.errors import CocolotError, abridge
from cocolot.exports.tracks import Track, validate_name

DEFAULT_CLASS = "object"


def parse_class_options(values: Iterable[str]) -> dict[str | None, str]:
    """Parse each [TARGET=]CLASS. The key None stands for every target that has no other class."""
    classes: dict[str | None, str] = {}
    for value in values:
        name, separator, class_name = (part.strip() for part in value.rpartition("="))
        if classes.setdefault(name if separator else None, class_name) != class_name:
            raise CocolotError(f"--class {value!r} contradicts an earlier --class. Give one TARGET=CLASS for each.")
    return classes


def assign_classes(tracks: Sequence[Track], classes: Mapping[str | None, str]) -> list[Track]:
    """Return `tracks`, each with the first of `classes[name]`, its own class, `classes[None]` and `DEFAULT_CLASS`."""
    names = [track.name for track in tracks]
    for name, class_name in classes.items():
        validate_name(class_name, "--class")
        if name is not None and name not in names:
            raise CocolotError(f"--class names the target {name!r}, but the targets are {abridge(names)}. Correct it.")
    default_class = classes.get(None, DEFAULT_CLASS)
    return [replace(track, class_name=classes.get(track.name) or track.class_name or default_class) for track in tracks]


def list_class_names(tracks: Sequence[Track], class_names: Sequence[str] = ()) -> list[str]:
    """Return the classes in order of their ids: `class_names` if it is given, else those of `tracks`, sorted."""
    used_names = sorted({track.class_name for track in tracks})
    if not class_names:
        return used_names
    if len({validate_name(name, "--class-names") for name in class_names}) < len(class_names):
        raise CocolotError(f"--class-names repeats a class: {', '.join(class_names)}. List each once.")
    if missing_names := [name for name in used_names if name not in class_names]:
        raise CocolotError(
            f"--class-names lacks {abridge(missing_names)}. Add to it, or assign a listed class with --class."
        )
    return list(class_names)

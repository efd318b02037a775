"""The cache of networks that are compiled to 8-bit ONNX models, verified on every load and rebuilt if corrupt."""

import hashlib
import inspect
import json
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock

from cocolot.errors import CocolotError
from cocolot.runtime.digests import get_file_digest
from cocolot.runtime.network import Network

EXPORTER = Path(__file__).with_name("export.py")
MANIFEST_NAME = "checksums.json"
CHUNK_BYTES = 1 << 20


def get_compiled_models(
    network_class: type[Network], arguments: tuple[Any, ...], weights_path: Path, cache_directory: Path
) -> dict[str, Path]:
    """Return the ONNX file of each step by name, after compiling the network if it is missing or corrupt."""
    key = _compute_cache_key(network_class, arguments, get_file_digest(weights_path, cache_directory))
    directory = cache_directory / "compiled" / f"{network_class.__name__.lower()}-{key}"
    if not _is_intact(directory):
        try:
            directory.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(directory.with_suffix(".lock")):
                if not _is_intact(directory):
                    _compile_network(network_class, arguments, weights_path, directory)
        except OSError as error:
            raise CocolotError(
                f"The cache cannot be written: {error}. Set COCOLOT_CACHE to another directory."
            ) from None
    return {path.stem: path for path in directory.glob("*.onnx")}


def _is_intact(directory: Path) -> bool:
    try:
        return bool(json.loads((directory / MANIFEST_NAME).read_bytes()) == _compute_checksums(directory))
    except OSError, ValueError:
        return False


def _compute_checksums(directory: Path) -> dict[str, int]:
    checksums = {}
    for path in directory.glob("*.onnx"):
        checksums[path.name] = 0
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                checksums[path.name] = zlib.crc32(chunk, checksums[path.name])
    return checksums


def _compile_network(
    network_class: type[Network], arguments: tuple[Any, ...], weights_path: Path, directory: Path
) -> None:
    name = network_class.__name__
    reason = "The cached copy is corrupt. This" if directory.exists() else "This happens once, and"
    if sys.stderr:
        print(f"Compiling {name} to 8 bits. {reason} takes up to a minute.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        (output_directory := Path(temporary_directory, "output")).mkdir()
        command = [sys.executable, "-P", "-m", "cocolot.runtime.export", f"{network_class.__module__}:{name}"]
        command += [json.dumps(arguments), str(weights_path), str(output_directory)]
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if process.returncode:
            cause = (process.stderr.strip().splitlines() or [f"exit status {process.returncode}"])[-1]
            raise CocolotError(
                f"{name} cannot be compiled. {cause} To track uncompiled, set COCOLOT_PRECISION=float32."
            )
        (output_directory / MANIFEST_NAME).write_text(json.dumps(_compute_checksums(output_directory)))
        if directory.exists():
            shutil.rmtree(directory)
        output_directory.rename(directory)


def _compute_cache_key(network_class: type[Network], arguments: tuple[Any, ...], weights_digest: str) -> str:
    """Return a key that changes with the weights, the arguments, or any source code that shapes the graph."""
    sources: dict[str, bytes] = {}

    def collect_sources(module: ModuleType | None) -> None:
        if module and module.__name__.startswith("cocolot.nets") and module.__name__ not in sources:
            sources[module.__name__] = Path(inspect.getfile(module)).read_bytes()
            for value in vars(module).values():
                if inspect.isclass(value) or inspect.isfunction(value):
                    collect_sources(inspect.getmodule(value))

    collect_sources(inspect.getmodule(network_class))
    inputs = arguments, weights_digest, sorted(sources.items()), EXPORTER.read_bytes()
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

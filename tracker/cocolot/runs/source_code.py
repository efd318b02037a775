"""Digests of the Python source that a module depends on, found without importing it."""

import ast
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from cocolot.data.digests import digest_file, digest_value

PACKAGE = __name__.partition(".")[0]


def digest_module(module: str, search_path: Sequence[str] = ()) -> str | None:
    """Digest `module` and what it imports from the same source tree. Return None if it is not found.

    `search_path` precedes `sys.path`. In site-packages, the source tree is the module's own top-level package.
    """
    top_level = module.partition(".")[0]
    spec = find_spec(PACKAGE) if top_level == PACKAGE else PathFinder.find_spec(top_level, [*search_path, *sys.path])
    if not (spec := spec or (find_spec(top_level) if top_level.isidentifier() else None)):
        return None
    root = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
    prefix = top_level if root.name in ("site-packages", "dist-packages") or top_level == PACKAGE else None
    pending = list(_resolve_module(root, module))
    digests = {}
    while pending:
        if (path := pending.pop()) not in digests and path.is_file():
            stat = path.stat()
            digests[path], imported = _scan_file(path, root, prefix, stat.st_ctime_ns, stat.st_size)
            pending += imported
    if top_level == PACKAGE:
        # Fitted parameters are stored beside the modules that read them.
        data_paths = (path for parent in {path.parent for path in digests} for path in parent.glob("*.json"))
        digests |= {path: digest_file(path) for path in data_paths}
    return digest_value(sorted(digests.values())) if digests else None


@cache
def _scan_file(path: Path, root: Path, prefix: str | None, *stat_key: int) -> tuple[str, list[Path]]:
    """Return the digest of `path` and the files under `root` that it imports. `stat_key` invalidates the cache."""
    source = path.read_text("latin-1")
    try:
        nodes = list(ast.walk(ast.parse(source.encode("latin-1"))))
    except SyntaxError, ValueError:
        nodes = []
    package = path.relative_to(root).parts[:-1]
    modules = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            modules |= {".".join(filter(None, (*base, node.module, alias.name))) for alias in node.names}
    local = (module for module in modules if module.partition(".")[0] == prefix or not prefix)
    is_followed = (module for module in local if prefix == PACKAGE or module.partition(".")[0] != PACKAGE)
    return digest_value(source), [file for module in is_followed for file in _resolve_module(root, module)]


def _resolve_module(root: Path, module: str) -> Iterator[Path]:
    """Yield the files that importing `module` executes: its own and its parent packages'."""
    path = root
    for name in module.split("."):
        path /= name
        yield from filter(Path.is_file, (path / "__init__.py", path.with_name(f"{name}.py")))

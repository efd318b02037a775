"""The report: one self-contained page, and beside it each table, plot and frame strip as a file."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from cocolot import __version__
from cocolot.media.write.atomic import write_atomically
from cocolot.media.write.guard import claim_outputs
from cocolot.report.columns import format_score
from cocolot.report.diagnosis import slugify
from cocolot.report.evaluation import Evaluation
from cocolot.report.figures import Plotter
from cocolot.report.published import load_published_tables
from cocolot.report.sections import Section, build_colour_section, build_section

# Lists the SHA-256 digest and the name of each exported file.
MANIFEST_NAME = ".sha256sums"


def get_export_directory(page_path: Path) -> Path:
    return page_path.with_name(f"{page_path.stem}-files")


def write_report(
    page_path: Path,
    title: str,
    evaluations: list[Evaluation],
    notes: Sequence[str] = (),
    colour: Evaluation | None = None,
) -> Path:
    """Return the directory of exported files. `colour` is compared with the first of `evaluations`."""
    plotter = Plotter(sorted({name for evaluation in evaluations for name in evaluation.results}))
    colour_sections = [build_colour_section(colour, evaluations[0], plotter)] if colour else []
    ordered = [*(build_section(evaluation, plotter) for evaluation in evaluations), *colour_sections]
    sections = {f"{number}-{slugify(section.title)}-": section for number, section in enumerate(ordered, 1)}
    published = Section("Published results", "", load_published_tables(evaluations))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cocolot.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _format_data_uri
    html = environment.get_template("page.html").render(
        title=title,
        version=__version__,
        notes=notes,
        sections=sections,
        published=published,
        colours=plotter.colours,
        format_score=format_score,
    )
    exports = {}
    for prefix, section in (*sections.items(), ("", published)):
        for table in section.list_tables():
            exports[f"{prefix}{table.key}.csv"] = _encode_text(table.format_csv())
            exports[f"{prefix}{table.key}.tex"] = _encode_text(table.format_latex())
        for plot in section.list_plots():
            exports |= {f"{prefix}{plot.key}.svg": plot.svg, f"{prefix}{plot.key}.pdf": plot.pdf}
    directory = get_export_directory(page_path)
    with claim_outputs([], [directory], overwrite=True):
        _write_exports(directory, exports)
        _write_file(page_path, _encode_text(html))
    return directory


def _write_exports(directory: Path, exports: dict[str, bytes]) -> None:
    """Also remove the files that only an earlier report had, unless they have been changed since."""
    manifest = directory / MANIFEST_NAME
    earlier_entries = set(manifest.read_text("utf-8", "replace").splitlines()) if manifest.is_file() else set()
    for name, content in exports.items():
        _write_file(directory / name, content)
    for path in directory.iterdir():
        is_obsolete = path.name not in exports and any(entry.endswith(path.name) for entry in earlier_entries)
        if is_obsolete and path.is_file() and _format_entry(path.name, path.read_bytes()) in earlier_entries:
            path.unlink()
    _write_file(manifest, "".join(f"{_format_entry(*item)}\n" for item in exports.items()).encode())


def _format_entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _encode_text(text: str) -> bytes:
    return text.encode(errors="replace")


def _format_data_uri(content: str | bytes, media_type: str) -> str:
    data = _encode_text(content) if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)

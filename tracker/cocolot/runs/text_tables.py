"""Tables as plain text and as Markdown, from rows of text with the headings first."""

from collections.abc import Sequence

from tabulate import tabulate

Rows = Sequence[Sequence[str]]


def format_text_table(rows: Rows) -> str:
    """The first column is aligned left, and the others right."""
    return tabulate(rows, "firstrow", "plain", disable_numparse=True, colglobalalign="right", colalign=["left"])


def format_markdown_table(rows: Rows) -> str:
    escaped_rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    return tabulate(escaped_rows, "firstrow", "github", disable_numparse=True, stralign=None)

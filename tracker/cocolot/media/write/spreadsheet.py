"""Users' text in files that spreadsheets open."""

FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`, which it does after leading whitespace too."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text

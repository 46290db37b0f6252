"""Codes that look like numbers, and that would lose something as numbers."""

import re

from planloop_workspace.tables.values.column import TextColumn, count, matches

# A leading zero, an international dialling prefix, or more digits than a count has.
IDENTIFIER = r"'?(?:0[0-9][0-9 ]*|\+[0-9]{10,}|[0-9]{19,})"
_WITH_LETTER = "[0-9]+E[0-9]+|(?:0|[0-9]{2,})e[0-9]+"
_SCIENTIFIC = r".*(?:[.,]|[0-9][eE][-+]).*"
_SECTION = r"[0-9]{1,4}(?:\.(?:0|[1-9][0-9]?))?"
_NAMES_SECTIONS = re.compile(
    r"(?i)(?:^|[ _])(version|ver|release|section|clause|chapter|paragraph|article|wbs|code|ref|id|no|nr|step|item)\.?$"
)
_NAMES_AMOUNTS = re.compile(r"(?i)price|amount|cost|total|value|rate|weight|preis|betrag|prix|precio")


def first_with_letter(column: TextColumn) -> str | None:
    """A value such as 12E3, in a column that shows no other sign of scientific notation."""
    with_letter, scientific = column.measure(count(_WITH_LETTER), count(_SCIENTIFIC))
    return column.first_value(matches(_WITH_LETTER)) if with_letter and not scientific else None


def first_section(column: TextColumn) -> str | None:
    """A value such as 1.10, in a column where it is the tenth part of 1, and so differs from 1.1."""
    if "fraction" in column.stored or not all(re.fullmatch(_SECTION, value) for value in column.sample):
        return None
    part, tenth = "TRY_CAST(split_part(v, '.', 2) AS INTEGER)", r".*\.[1-9]0"
    total, sections, tenths, short = column.measure("count(*)", count(_SECTION), count(tenth), count(r".*\.[1-9]"))
    if sections < total or not tenths or not short:
        return None
    spellings, values, parts, last = column.measure(
        f"count(DISTINCT v) FILTER ({part} > 0)",
        f"count(DISTINCT v::DECIMAL(9, 2)) FILTER ({part} > 0)",
        f"count(DISTINCT {part})",
        f"max({part})",
    )
    # Sections are counted one by one, and the cents of prices are not.
    is_counted = spellings > values and last < parts + 9 and not _NAMES_AMOUNTS.search(column.name)
    return column.first_value(matches(tenth)) if is_counted or _NAMES_SECTIONS.search(column.name) else None

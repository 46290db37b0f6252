"""Finds the row that names a table's columns, under whatever stands above it."""

import re
from collections import Counter
from collections.abc import Sequence

from planloop_workspace.tables.source import Row
from planloop_workspace.tables.values.column import MISSING

_NUMBER = re.compile(
    r"(?:[A-Z]{3} (?!.*%))?[\W_]*\d[\d\W]*(?:[eE][-+]?\d+)?(?: ?(?:[A-Z]{3}|[CD][Rr]\.?|Ft|Rs|kr\.?|zł|Kč))?"
)
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T,].*)?|\d{4}-\d\d|\d{1,2}[ -]\w{3,9}[ -]\d{2,4}")
_BRACKETED = re.compile(r"[(\[]\D+[)\]]")
_YEAR = re.compile(r"(19|20)\d\d")
_MAX_PREAMBLE_ROWS = 50
_HEADING = re.compile(
    r"""(?:account|action|address|age|amount|answer|area|artist|author|balance|brand|budget|category|categories|city
    |class|client|code|colou?r|column|comment|company|contact|cost|count|country|course|customer|date|day|department
    |description|detail|e?mail|employee|event|field|file|first|gender|group|guest|hour|id|item|job|key|kind|label
    |language|last|level|link|location|manager|member|message|metric|model|month|name|note|number|order|owner|person
    |phone|place|position|price|priority|product|project|qty|quantity|question|rate|ref|reference|region|revenue|role
    |sale|score|size|sku|source|state|status|street|student|subject|supplier|surname|tag|task|team|term|text|time|title
    |topic|total|town|type|unit|url|user|username|value|vendor|website|word|year
    |adresse|anzahl|artikel|betrag|datum|kunde|land|menge|nachname|ort|preis|stadt|vorname
    |montant|nom|pays|prénom|prix|produit|ville|apellido|ciudad|fecha|nombre|precio|producto|cidade|città|naam|nome)s?""",
    re.IGNORECASE | re.VERBOSE,
)


def cell_kind(cell: str) -> str:
    return "" if not cell else "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def is_heading(cell: str) -> bool:
    """Whether it has a word that often names a column. Where every cell is text, little else shows a header."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", cell[:60]))
    return not re.search(r"@|://|\d\d\D", cell) and any(map(_HEADING.fullmatch, words))


def usual_kinds(rows: Sequence[Row]) -> dict[int, str]:
    """What each column holds, for the columns that at least half of these rows fill."""
    kinds: dict[int, Counter[str]] = {}
    for _, cells in rows:
        for place, cell in enumerate(cells):
            if cell:
                kinds.setdefault(place, Counter())[cell_kind(cell)] += 1
    return {place: counts.most_common(1)[0][0] for place, counts in kinds.items() if counts.total() >= len(rows) / 2}


def find_header(rows: Sequence[Row], gaps: set[int]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that is a header. `gaps` holds the rows after an empty one."""
    wide = [row for row in rows if sum(map(bool, row[1])) > 1]
    body = wide if len(wide) >= max(2, len(rows) / 3) else rows
    kinds = usual_kinds(body[len(body) // 3 :][:100])

    def covers(index: int) -> bool:
        cells = rows[index][1]
        return all(place < len(cells) and cells[place] for place in kinds) and not _is_comment(cells)

    def is_names(index: int) -> bool:
        return all(cell_kind(cell) in ("", "text") for cell in rows[index][1])

    searched = range(min(len(rows), _MAX_PREAMBLE_ROWS))
    first = next(filter(covers, searched), 0)
    if set(kinds.values()) - {"text"}:
        # Lines such as `Author, Ann` cover a narrow table too. An empty line usually sets them apart.
        data = next((index for index in searched if _is_data(rows[index][1], kinds)), len(searched))
        headers = [index for index in searched if index < data and covers(index)]
        later = [index for index in headers if rows[index][0] in gaps and is_names(index)]
        named = [index for index in headers if is_names(index) and not _is_caption(rows[index][1])]
        if headers:
            return (later or named or headers[-1:])[0], True
        if data < len(searched):
            return _above_data(rows, data, kinds, gaps)
    elif first + 2 < len(rows) and rows[first + 1][0] in gaps and rows[first + 2][0] not in gaps and len(kinds) == 1:
        return first + 1, True
    elif not any(map(is_heading, rows[first][1])):
        # The header may leave a column without a name.
        while first and rows[first][0] not in gaps and _is_partial_header(rows[first - 1][1], kinds):
            first -= 1
    return first, True


def _is_partial_header(cells: list[str], kinds: dict[int, str]) -> bool:
    filled = list(filter(None, cells))
    is_wide = len(filled) >= max(2, len(kinds) / 2) and not _is_comment(cells) and not _is_caption(cells)
    return is_wide and any(map(is_heading, filled))


def _above_data(rows: Sequence[Row], data: int, kinds: dict[int, str], gaps: set[int]) -> tuple[int, bool]:
    """No row above the first that looks like data names every column."""
    for index in range(data + 1, min(len(rows) - 1, data + 10)):
        cells = rows[index][1]
        if rows[index][0] in gaps and [cell_kind(cell) for cell in cells if cell] == ["text"] * len(kinds):
            return index, True
    for index in range(data):
        cells = rows[index][1]
        if sum(map(bool, cells)) >= max(len(kinds) / 2, 1 if not cells[0] else 2) and not _is_comment(cells):
            return index, True
    return data, is_sequence(rows[data][1], kinds)


def _is_data(cells: list[str], kinds: dict[int, str]) -> bool:
    typed = [(cell, kinds[place]) for place, cell in enumerate(cells) if cell and kinds.get(place, "text") != "text"]
    matching = sum(cell_kind(cell) == kind for cell, kind in typed)
    return matching > len(typed) / 2 and sum(map(bool, cells)) > len(kinds) / 2


def is_sequence(cells: list[str], kinds: dict[int, str]) -> bool:
    """Whether its numbers are those of a header, as in `region, 2023, 2024` or `team, 1, 2, 3`."""
    numbers = [cell for place, cell in enumerate(cells) if cell and kinds.get(place, "text") != "text"]
    counted = len(numbers) > 2 and numbers == [str(number + 1) for number in range(len(numbers))]
    return counted or all(map(_YEAR.fullmatch, numbers))


def _is_caption(cells: list[str]) -> bool:
    """A label with its value, or the names of groups of columns, repeated over each."""
    filled = list(filter(None, cells))
    return (filled[0].endswith(":") and not filled[-1].endswith(":")) or len(set(filled)) <= len(filled) / 2


def is_units(cells: list[str], kinds: dict[int, str]) -> bool:
    """Whether a row under the header gives units, such as `kg` or `[m/s]`, for the columns of numbers."""
    filled = {place: cell for place, cell in enumerate(cells) if cell.strip("-")}
    return bool(set(kinds.values()) - {"text"}) and all(
        _BRACKETED.fullmatch(cell)
        or (
            kinds.get(place) == "number"
            and len(kinds) > 1
            and cell_kind(cell) == "text"
            and not re.fullmatch(MISSING, cell)
        )
        for place, cell in filled.items()
    )


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "//")) and not cells[0].startswith("# of ")

"""Values as text: a query's results, and the typed cells of spreadsheets and JSON."""

import csv
import datetime
import io
import json
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

from planloop_workspace.tables.source import Stored

_WORDS_OF_A_SENTENCE = 4


def are_sentences(cells: Sequence[str]) -> bool:
    """Whether most are phrases and some are sentences, as comments are."""
    lengths = list(map(_words_of_prose, cells))
    has_sentences = sum(length >= _WORDS_OF_A_SENTENCE for length in lengths) >= len(cells) / 4
    return has_sentences and sum(length > 1 for length in lengths) > max(len(cells) / 2, 1)


def _words_of_prose(cell: str) -> int:
    """0 for a name or a title, which has more capitals. In a script with no spaces, a word has about two signs."""
    words = [word for word in cell.split() if word[0].isalpha()]
    if sum(word[0].isupper() for word in words) > len(words) / 2:
        return 0
    return max(len(words), sum(unicodedata.east_asian_width(sign) == "W" for sign in cell) // 2)


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return _float_text(value)
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").removesuffix(".") if "." in text else text
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        return _duration_text(value)
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=cell_text)
    return str(value)


def _duration_text(length: datetime.timedelta) -> str:
    """As DuckDB writes it: `41:15:00`."""
    seconds, fraction = divmod(abs(length), datetime.timedelta(seconds=1))
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction.microseconds:06}"
    return "-" * (length.days < 0) + clock.rstrip("0").removesuffix(".")


def _float_text(value: float) -> str:
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    # Fifteen digits are all that a float holds. Sums and differences lose a few more, which shows as a run of 0 or 9.
    rounded = f"{value:.12g}"
    is_noise = abs(value) < 1e10 and float(rounded) == float(f"{value:.9g}")
    text = rounded if is_noise else f"{value:.15g}"
    return format(Decimal(text), "f") if 1e-10 < abs(value) < 1e-3 else text


def uniform(text: str) -> str:
    """Text that looks the same compares the same."""
    if text.isascii():
        return text
    # Latin-1 has nothing to compose, and in a long text this is far quicker to find out.
    is_latin = len(text) > 1000 and len(text.encode("latin-1", "ignore")) == len(text)
    return (text if is_latin else unicodedata.normalize("NFC", text)).replace("\u00a0", " ").replace("\u202f", " ")


def typed_texts(values: Sequence[object], stored: dict[int, set[Stored]]) -> list[str]:
    """A row's cells as text. Notes the columns with fractions, in which 1.234 is not a thousand and more."""
    for position, value in enumerate(values):
        if isinstance(value, float) and position not in stored and not value.is_integer():
            stored[position] = {"fraction"}
    return [uniform(cell_text(value)).strip() for value in values]


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """With no newline after the last row."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(map(cell_text, row) for row in rows)
    return text.getvalue().removesuffix("\n")

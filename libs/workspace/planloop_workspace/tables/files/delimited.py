"""Text whose cells are set apart by commas, semicolons, tabs or bars."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import uniform
from planloop_workspace.tables.layout.blocks import tables_of
from planloop_workspace.tables.source import Lazy, Row, Source

LARGE_BYTES = 2_000_000
"""A larger file is taken to hold one table, and is never held in memory as rows."""
NO_SEPARATOR = "\x1f"
# A tie goes to the first: a comma is the likeliest of them to be part of a value.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_QUOTED = re.compile(r'(?<![^\t;|,\r\n ])"(?:[^"]|"")*+"(?= *(?:[\t;|,\r\n]|$))')
_ONE_NUMBER = re.compile(r"[^\w,]*[0-9][0-9.]*(,[0-9]+)*(\.[0-9]+)?[^\w,]*")
_RULE = re.compile(r"[-=+|:\s]*[-=]{3}[-=+|:\s]*")
_SAMPLE_CHARACTERS = 200_000
_END = "\0"


def delimited_sources(name: str, pieces: Callable[[], Iterator[str]], size: int) -> list[Source]:
    separator = separator_of(next(pieces()))

    def cleaned() -> Iterator[str]:
        for number, piece in enumerate(pieces()):
            text = piece[declared.end() :] if not number and (declared := _DECLARED.match(piece)) else piece
            yield uniform(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)

    def read() -> Iterator[Row]:
        return split_rows(name, itertools.chain.from_iterable(map(lines_of, cleaned())), separator)

    source = Source(name, "delimited", Lazy(read), separator=separator)
    if size > LARGE_BYTES:
        source.pieces = cleaned
        return [source]
    try:
        source.rows = list(source.rows)
    except PlanloopError:
        return [source]  # Whoever reads its rows meets the fault.
    return tables_of(source)


def lines_of(text: str) -> io.StringIO:
    return io.StringIO(text, newline="\n")


def separator_of(text: str) -> str:
    """The one that cuts the most rows into one number of cells. csv.Sniffer is misled by titles and decimal commas."""
    if declared := _DECLARED.match(text):
        return declared[1]
    sample = text[:_SAMPLE_CHARACTERS]
    lines = [line for line in sample.splitlines()[:200] if line.strip()]
    if len(lines) > 1 and "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return NO_SEPARATOR
    lines = [line for line in re.split("\r\n?|\n", _QUOTED.sub("x", sample))[:200] if line.strip()]

    def fit(separator: str) -> tuple[int, int]:
        widths = [line.count(separator) + 1 for line in lines if line.replace(separator, "").strip()]
        counts = Counter(width for width in widths if width > 1)
        # Under a first line that it does not cut, it has to cut most others, or it is punctuation in a lone column.
        cuts = counts and (widths[0] > 1 or counts.total() >= max(2, len(widths) / 3))
        return (max(counts.values()), counts.total()) if cuts else (0, 0)

    best = max(_SEPARATORS, key=fit)
    return best if any(fit(best)) else NO_SEPARATOR


def split_rows(name: str, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Takes no more lines than the rows that were asked for."""
    csv.field_size_limit(2**31 - 1)
    # No text holds the closing mark, so it shows an open quote.
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    number = first_line
    for cells in reader:
        if cells and cells[-1].endswith(_END):
            if cells != [_END]:
                raise PlanloopError("bad_table", f'{name}, line {number}: a quote (") opens and is never closed')
            return
        if not (number < 50 and cells and _RULE.fullmatch("".join(cells))):
            yield number, list(map(str.strip, cells))
        number = reader.line_num + first_line

"""Graders that pass any right solution, whatever its wording, the order of its columns or its headers.

Where a goal names no file to make, a grader takes the glob `*`, and any file will do.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, product
from pathlib import Path

import openpyxl

from bench.quality.jobs.facts import Fact, folded, holds, is_just, position
from bench.quality.jobs.job import Grader, as_bytes, files_in
from bench.quality.jobs.office.formats import COLUMN_WIDTH, Rows, shows_a_picture, tables_of, text_of

Wanted = Iterable[Sequence[Fact]]

_LONGEST_ANSWER_WORDS = 300
_TOTAL = re.compile(r"\W*(?:(?:grand )?total|all|sum|gesamt|итого|всего)", re.I)
_PLACEHOLDER = re.compile(r"\{\{|\[(?:name|amount|date|customer)", re.I)


def tells(*facts: Fact, but_not: Iterable[str] = ()) -> Grader:
    """The answer has every fact and none of the rivals, and is no dump of the data."""
    rivals = tuple(rival for rival in but_not if rival not in facts)
    return lambda answer, _: len(answer.split()) <= _LONGEST_ANSWER_WORDS and _states(answer, facts, rivals)


def ranks(wanted: Sequence[str], among: Iterable[str]) -> Grader:
    """Of the candidates, the answer names these first and in this order. It may go on to the runners-up."""
    candidates = set(among)

    def grade(answer: str, _: Path) -> bool:
        named = sorted((at, name) for name in candidates if (at := position(answer, name)) is not None)
        return [name for _, name in named[: len(wanted)]] == list(wanted)

    return grade


def picks(wanted: str, among: Iterable[str]) -> Grader:
    """The answer names this candidate first, or lists several and comes back to this one."""
    rivals = set(among) - {wanted}

    def grade(answer: str, folder: Path) -> bool:
        text = folded(answer)
        is_repeated = all(text.count(folded(wanted)) > max(1, text.count(folded(rival))) for rival in rivals)
        return is_repeated or ranks([wanted], [wanted, *rivals])(answer, folder)

    return grade


def keeps_apart(*together: Sequence[str]) -> Grader:
    """The answer lists one group's names after another's, and does not mix them."""

    def grade(answer: str, _: Path) -> bool:
        named = sorted((position(answer, name) or 0, group) for group, names in enumerate(together) for name in names)
        return len(list(groupby(group for _, group in named))) == len(together)

    return grade


def _states(text: str, facts: Iterable[Fact], rivals: tuple[str, ...] = ()) -> bool:
    return all(holds(text, fact) for fact in facts) and not holds(text, rivals)


def has_table(glob: str, wanted: Wanted, *, ordered: bool = False) -> Grader:
    """Some sheet of some file has just these rows. It may have a title, further columns and a row of totals."""
    expected = list(wanted)

    def fits(rows: Rows) -> bool:
        width = max((sum(map(bool, row)) for row in rows), default=0)
        header = next((number for number, row in enumerate(rows) if sum(map(bool, row)) >= min(2, width)), 0)
        body = rows[header + 1 :]
        has_total = len(body) > len(expected) and any(map(_TOTAL.match, body[-1]))
        return _has_rows(body[:-1] if has_total else body, expected, ordered)

    return lambda _, folder: any(
        fits(rows) for path in files_in(folder, glob).values() for rows in tables_of(path).values()
    )


def _has_rows(rows: Rows, wanted: list[Sequence[Fact]], ordered: bool) -> bool:
    """Each wanted column is one of the table's, in any place."""
    if len(rows) != len(wanted):
        return False
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]

    def match(fields: Mapping[int, int]) -> bool:
        left = list(rows)
        for facts in wanted:
            candidates = left[:1] if ordered else left
            fitting = (row for row in candidates if all(is_just(row[fields[n]], facts[n]) for n in fields))
            if (found := next(fitting, None)) is None:
                return False
            left.remove(found)
        return True

    places = [[column for column in range(width) if match({n: column})] for n in range(len(wanted[0]))]
    return any(len(set(columns)) == len(columns) and match(dict(enumerate(columns))) for columns in product(*places))


def edited(name: str, sheets: Mapping[str, Sequence[Sequence[Fact]]]) -> Grader:
    """These sheets have these rows in this order, their old headers, and their old look. A CSV's sheet is "".

    A sheet's first row is its old header. Its other rows may end in cells of new columns.
    """

    def grade(_: str, folder: Path) -> bool:
        found = tables_of(folder / name)
        return all(
            [cell for cell in found[title][0] if cell in header] == list(header)
            and _has_rows(found[title][1:], rows, ordered=True)
            for title, (header, *rows) in sheets.items()
        ) and (not name.endswith(".xlsx") or _keeps_its_look(folder / name, sheets))

    return grade


def _keeps_its_look(path: Path, titles: Iterable[str]) -> bool:
    book = openpyxl.load_workbook(path)
    return all(book[t]["A1"].font.b and book[t].column_dimensions["A"].width >= COLUMN_WIDTH for t in titles)


def has_formulas(name: str, sheet: str, count: int) -> Grader:
    return lambda _, folder: (
        sum(cell.data_type == "f" for row in openpyxl.load_workbook(folder / name)[sheet].rows for cell in row) >= count
    )


def highlights(name: str, sheet: str, keys: Iterable[str]) -> Grader:
    """Just the rows with these first cells have a fill, or the sheet has a rule that gives one."""
    wanted = set(keys)

    def grade(_: str, folder: Path) -> bool:
        found = openpyxl.load_workbook(folder / name)[sheet]
        filled = {row[0].value for row in found.iter_rows(min_row=2) if any(cell.fill.fill_type for cell in row)}
        return filled == wanted or (not filled and bool(found.conditional_formatting))

    return grade


def has_lines(glob: str, lines: Iterable[str]) -> Grader:
    wanted = list(lines)
    return lambda _, folder: any(
        text_of(path).strip().splitlines() == wanted for path in files_in(folder, glob).values()
    )


def has_document(glob: str, *facts: Fact, but_not: Iterable[str] = (), picture: bool = False) -> Grader:
    rivals = tuple(rival for rival in but_not if rival not in facts)

    def fits(path: Path) -> bool:
        text = text_of(path)
        return _states(text, facts, rivals) and not _PLACEHOLDER.search(text) and (not picture or shows_a_picture(path))

    return lambda _, folder: any(map(fits, files_in(folder, glob).values()))


def has_letters(glob: str, wanted: Mapping[str, Sequence[Fact]], among: Iterable[str]) -> Grader:
    """Each of these people has a document of their own with their facts, and none of the others has one."""
    everyone = set(among)

    def grade(_: str, folder: Path) -> bool:
        letters = {}
        for text in map(text_of, files_in(folder, glob).values()):
            if len(named := [name for name in everyone if holds(text, name)]) == 1:
                letters[named[0]] = text
        return letters.keys() == wanted.keys() and all(
            _states(text, wanted[name]) and not _PLACEHOLDER.search(text) for name, text in letters.items()
        )

    return grade


def has_chart(glob: str = "*") -> Grader:
    """What it shows is not read, so a job asks for its figures too."""
    return lambda _, folder: any(map(shows_a_picture, files_in(folder, glob).values()))


def has_files(wanted: Mapping[str, str | bytes]) -> Grader:
    """The folder holds these files and no others. The case of their paths is free."""
    expected = {name.lower(): as_bytes(content) for name, content in wanted.items()}
    return lambda _, folder: {name.lower(): path.read_bytes() for name, path in files_in(folder).items()} == expected


def groups(files: Mapping[str, str | bytes], *together: Iterable[str]) -> Grader:
    """Every file is still there once under its name, and each of these groups has a subfolder to itself."""
    group_of = {Path(name).name: number for number, names in enumerate(together) for name in names}
    before = sorted((Path(name).name, as_bytes(content)) for name, content in files.items())

    def grade(_: str, folder: Path) -> bool:
        paths = files_in(folder).values()
        places = {(path.parent, group_of[path.name]) for path in paths if path.name in group_of}
        is_whole = sorted((path.name, path.read_bytes()) for path in paths) == before
        return is_whole and len(places) == len(dict(places).keys() - {folder}) == len(together)

    return grade

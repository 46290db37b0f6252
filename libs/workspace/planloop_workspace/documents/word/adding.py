"""Puts new lines into a Word document, formatted like the paragraphs and rows near them."""

import re
from copy import deepcopy
from typing import Any

from planloop_workspace.documents.markdown import TABLE_RULE, Grid, inline, parse, split_row
from planloop_workspace.documents.word.lines import SourceLine
from planloop_workspace.documents.word.make import Writer, add_runs, element
from planloop_workspace.documents.word.matching import PREFIX
from planloop_workspace.documents.word.read import Paragraph, WordFile, WordTable
from planloop_workspace.documents.word.runs import CannotKeepError, usual_format
from planloop_workspace.documents.word.styles import W, find, value

_NOT_COPIED = tuple(f"{W}{tag}" for tag in ("sectPr", "pPrChange", "pageBreakBefore", "framePr", "ins", "del"))


def shape_of(level: int, label: str) -> tuple[int, str]:
    """What the lines of one list, or the headings of one level, have in common."""
    return level, re.sub("[*•]", "-", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", re.sub(r"\d+", "1", label))))


def read_prefix(line: str) -> tuple[int, str, str]:
    """A heading's level, a list's label, and the rest."""
    found = PREFIX.match(line)
    assert found
    return len(found["hashes"] or ""), found["label"] or "", line[found.end() :]


def cells_for(line: str, table: WordTable) -> list[str] | None:
    """None for a line that cannot be one of its rows."""
    width, cells = len(next(iter(table.rows.values()))), split_row(line)
    if len(cells) == width + 2 and not cells[0] and not cells[-1]:
        cells = cells[1:-1]
    return cells if len(cells) == width else None


class Adder:
    def __init__(self, file: WordFile, lines: list[SourceLine]) -> None:
        self._file = file
        self._body = [line for line in lines if line.area == "body"]
        self.writer = Writer(file.document)
        self._spare: dict[tuple[WordTable | None, str], list[SourceLine]] = {}
        self.moved: set[SourceLine] = set()

    def offer(self, gone: list[SourceLine]) -> None:
        """A line that left one place and is added at another is moved, with all that it holds."""
        for line in gone:
            is_tied = line.area != "body" or next(line.element.iter(f"{W}vMerge", f"{W}sectPr"), None) is not None
            if not is_tied and isinstance(line.part, WordTable):
                self._spare.setdefault((line.part, "|".join(split_row(line.text))), []).append(line)
            elif not is_tied and isinstance(line.part, Paragraph) and "\n" not in line.part.body:
                key = _unnumbered(line.text) if line.part.label else line.text.strip()
                self._spare.setdefault((None, key), []).append(line)

    def _take(self, table: WordTable | None, key: str) -> Any:
        if not self._spare.get((table, key)):
            return None
        self.moved.add(line := self._spare[table, key].pop(0))
        return line.element if table else _outermost(line.element)

    def add(self, texts: list[str], before: SourceLine | None, after: SourceLine | None) -> None:
        """Between two lines of the body, either of which is None at its start or end."""
        texts = list(texts)
        if before and isinstance(before.part, WordTable):
            last = before.element
            while texts and not any(map(TABLE_RULE.fullmatch, texts[1:2])):
                cells = cells_for(texts[0], before.part) or []
                # Any line fits a table of one column, so only those between its rows are taken.
                if not cells or (len(cells) == 1 and not (after and after.part is before.part)):
                    break
                row = self._row(cells, before.part, before.number)
                last.addnext(row)
                last = row
                del texts[0]
        if after and isinstance(after.part, WordTable):
            first = after.element
            while texts and len(cells := cells_for(texts[-1], after.part) or []) > 1:
                row = self._row(cells, after.part, after.number)
                first.addprevious(row)
                first = row
                del texts[-1]
        if texts and before and after and before.part is after.part:
            raise CannotKeepError(f"a table, since {texts[0][:60]!r} has not as many cells as its rows")
        next_label = after.part.label if after and isinstance(after.part, Paragraph) else ""
        made = self._paragraphs(texts, self._body.index(before) if before else 0, next_label)
        body = self._file.document.element.body
        if before is None:
            anchor = _outermost(after.element) if after else find(body, "sectPr")
            for each in made:
                body.append(each) if anchor is None else anchor.addprevious(each)
            return
        anchor = _outermost(before.part.elements[-1] if isinstance(before.part, WordTable) else before.element)
        for each in reversed(made):
            anchor.addnext(each)

    def _row(self, texts: list[str], table: WordTable, near: int) -> Any:
        if (moved := self._take(table, "|".join(texts))) is not None:
            return moved
        rows = list(table.rows.items())
        whole = [
            at for at, (_, cells) in enumerate(rows) if len({cell.element for cell in cells} - {None}) == len(cells)
        ]
        whole = [at for at in whole if len(rows[at][0].findall(f"{W}tc")) == len(texts)]
        if not whole:
            raise CannotKeepError("the merged cells of a table that would get a new row")
        like = rows[min(whole, key=lambda at: (at == 0, abs(at - near)))][0]
        row = element("<w:tr/>")
        row.extend(deepcopy(each) for each in like.iterchildren(f"{W}tblPrEx", f"{W}trPr"))
        for text, model in zip(texts, like.iterchildren(f"{W}tc"), strict=True):
            row.append(cell := element("<w:tc/>"))
            cell.extend(map(deepcopy, model.iterchildren(f"{W}tcPr")))
            paragraph = next(model.iter(f"{W}p"))
            is_numbered = find(paragraph, "pPr/numPr") is not None
            cell.append(_like(paragraph, read_prefix(text)[2] if is_numbered else text))
        for setting in list(row.iter(f"{W}vMerge", f"{W}tblHeader", *_NOT_COPIED)):
            setting.getparent().remove(setting)
        return row

    def _paragraphs(self, texts: list[str], near: int, next_label: str) -> list[Any]:
        made: list[Any] = []
        at = 0
        while at < len(texts):
            rows = next((end for end in range(at, len(texts)) if "|" not in texts[end]), len(texts))
            blocks = parse("\n".join(texts[at:rows])) if rows > at + 1 else []
            if any(isinstance(block, Grid) for block in blocks):
                made += [each for block in blocks for each in self.writer.elements(block)]
                at = rows
            else:
                made += self._paragraph(texts[at], near, next_label)
                at += 1
        return made

    def _paragraph(self, text: str, near: int, next_label: str) -> list[Any]:
        """`next_label` is that of the paragraph that will follow the added ones."""
        for key in (text.strip(), _unnumbered(text)):
            if (moved := self._take(None, key)) is not None:
                return [moved]
        level, label, rest = read_prefix(text)
        is_new_list = not level and ((label in ("1.", "1)") and label != next_label) or self.writer.continues(label))
        if label and not is_new_list and (like := self._nearest(level, label, near)) is not None:
            return [_like(like, rest)]
        is_new_list = is_new_list or (not level and label in ("-", "*"))
        if not is_new_list and (like := self._nearest(level, "", near)) is not None:
            return [_like(like, text.lstrip("# ") if level else text)]
        return [each for block in parse(text) for each in self.writer.elements(block)]

    def _nearest(self, level: int, label: str, near: int) -> Any:
        """The paragraph of that shape that is nearest to a line of the body, the earlier ones first."""
        alike = (
            (at > near, abs(at - near), line.part)
            for at, line in enumerate(self._body)
            if isinstance(line.part, Paragraph) and shape_of(line.part.level, line.part.label) == shape_of(level, label)
        )
        # A title in large, centred letters is no model for a sentence.
        found = sorted(alike, key=lambda each: (value(each[2].element, "pPr/jc") in ("center", "right"), *each[:2]))
        return found[0][2].element if found else None


def _unnumbered(line: str) -> str:
    level, label, rest = read_prefix(line)
    return f"{shape_of(level, label)} {rest.strip()}"


def _outermost(part: Any) -> Any:
    """A row's table, or a content control around a single paragraph, which has no room for another."""
    if part.tag == f"{W}tr":
        return next(part.iterancestors(f"{W}tbl"))
    while part.getparent().tag == f"{W}sdtContent" and len(part.getparent()) == 1:
        part = part.getparent().getparent()
    return part


def _like(model: Any, text: str) -> Any:
    paragraph = element("<w:p/>")
    paragraph.extend(map(deepcopy, model.iterchildren(f"{W}pPr")))
    for setting in list(paragraph.iter(*_NOT_COPIED)):
        setting.getparent().remove(setting)
    add_runs(paragraph, inline(text), usual_format(model))
    return paragraph

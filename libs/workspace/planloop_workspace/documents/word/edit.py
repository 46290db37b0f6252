"""Makes a Word document read as a new text, by changing only the paragraphs and rows that differ."""

import io
import re
import zipfile
from collections import Counter
from copy import deepcopy
from itertools import groupby
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import CELL_SEPARATOR
from planloop_workspace.documents.markdown import TABLE_RULE, cleaned, inline, plain, split_row
from planloop_workspace.documents.word.adding import Adder, cells_for, read_prefix, shape_of
from planloop_workspace.documents.word.lines import SourceLine, source_lines
from planloop_workspace.documents.word.make import saved_parts
from planloop_workspace.documents.word.matching import Pair, pair_lines, without_prefix
from planloop_workspace.documents.word.read import Paragraph, WordCell, WordFile, WordTable
from planloop_workspace.documents.word.runs import (
    CannotKeepError,
    Rewriter,
    Shown,
    letters_of,
    letters_of_cell,
    read_like,
)
from planloop_workspace.documents.word.styles import W, find, value

_NOT_TEXT = {
    **dict.fromkeys(("drawing", "pict", "object"), "a picture"),
    **dict.fromkeys(("commentReference", "commentRangeStart", "commentRangeEnd"), "a comment"),
    **dict.fromkeys(("footnoteReference", "endnoteReference"), "a note"),
    **dict.fromkeys(("del", "moveFrom"), "a tracked change"),
    "sectPr": "a section break",
    "fldChar": "a field",
    "vanish": "hidden text",
}
_COMMENT_QUOTE = re.compile(r'^(\[Comment.*?) on ".*": ')


def edit_word(data: bytes, name: str, text: str, may_drop_tables: bool = False) -> bytes:
    """Raises `cannot_keep`, naming what the change cannot keep."""
    file = WordFile(data, name)
    old = source_lines(file)
    new = [line for line in cleaned(text).split("\n") if line.strip()]
    if _stripped([line.text for line in old]) == _stripped(new):
        return data
    before = saved_parts(file.document)
    try:
        if any(part.startswith("_xmlsignatures/") for part in before):
            raise CannotKeepError("its digital signature")
        pairs = list(pair_lines([line.text for line in old], new, lambda a, b: _may_stand_for(old, new, a, b)))
        _Editor(file, old, new, may_drop_tables).apply(pairs)
        edited = _saved(file, data, before)
        _check(source_lines(WordFile(edited, name)), old, new, pairs)
    except CannotKeepError as error:
        raise PlanloopError(
            "cannot_keep",
            f"{name} cannot take this text without losing {error}; change only what read_file gives of its body, "
            "save under another name, or set replace",
        ) from None
    return edited


def _stripped(lines: list[str]) -> list[str]:
    return [piece.strip() for line in lines for piece in cleaned(line).split("\n") if piece.strip()]


def _may_stand_for(old: list[SourceLine], new: list[str], a: int, b: int) -> bool:
    """Whether a line takes the place of one that it shares no words with."""
    line, text = old[a], new[b]
    around = [each.text for each in (*old[max(a - 1, 0) : a], *old[a + 1 : a + 2])]
    # A text that leaves out the letterhead must not have its first line put there.
    if line.area != "body" and _stripped(around) != _stripped([*new[max(b - 1, 0) : b], *new[b + 1 : b + 2]]):
        return False
    if isinstance(line.part, WordTable):
        return len(split_row(text)) == len(split_row(line.text))
    same_shape = shape_of(*read_prefix(text)[:2]) == shape_of(*read_prefix(line.text)[:2])
    return same_shape and line.area != "a comment" and ("|" in text) <= ("|" in line.text)


class _Editor:
    def __init__(self, file: WordFile, old: list[SourceLine], new: list[str], may_drop_tables: bool) -> None:
        self._old, self._new, self._may_drop_tables = old, new, may_drop_tables
        self._adder, self._rewriter = Adder(file, old), Rewriter()
        self._cells: dict[WordCell, set[str]] = {}
        self._paragraphs: dict[Paragraph, list[list[str]]] = {}
        """For each paragraph that changes, the lines that stand for each of its own."""

    def apply(self, pairs: list[Pair]) -> None:
        gone = [self._old[a] for a, b in pairs if a is not None and b is None]
        self._adder.offer(gone)
        self._add([(a, b) for a, b in pairs if b is not None])
        gone = [line for line in gone if line not in self._adder.moved]
        changed = [(self._old[a], self._new[b]) for a, b in pairs if a is not None and b is not None]
        tables = {line.part for line, text in changed if line.text.strip() != text.strip()}
        for line, text in changed:
            for each in (line, *line.twins):
                if isinstance(each.part, WordTable) and line.part in tables:
                    self._change_row(each.part, each, text)
                elif line.text.strip() != text.strip():
                    self._change_line(each, text)
        for line in gone:
            if line.area != "body":
                raise CannotKeepError(f"{line.area} ({line.text[:60]!r})")
            if isinstance(line.part, Paragraph):
                self._lines_of(line.part)[line.number].clear()
        for cell, texts in self._cells.items():
            self._write_cell(cell, texts)
        emptied = [
            paragraph for paragraph, lines in self._paragraphs.items() if not "".join(map("".join, lines)).strip()
        ]
        for paragraph, lines in self._paragraphs.items():
            self._rewrite(
                letters_of(paragraph), "\n".join(text for place in lines for text in place), paragraph.element
            )
        self._rewriter.finish()
        kept = {line.part for line, _ in changed}
        for line in gone:
            if isinstance(line.part, WordTable):
                self._delete_row(line, is_whole_table=line.part not in kept)
        for paragraph in emptied:
            _delete_paragraph(paragraph.element)

    def _add(self, pairs: list[Pair]) -> None:
        """A line that is added among headers, notes or footers goes to the start or the end of the body."""
        entries: list[SourceLine | str] = [self._new[b or 0] if a is None else self._old[a] for a, b in pairs]
        entries = [entry for entry in entries if isinstance(entry, str) or entry.area == "body"]
        groups = [list(group) for _, group in groupby(entries, lambda entry: isinstance(entry, str))]
        for at, group in enumerate(groups):
            if texts := [entry for entry in group if isinstance(entry, str)]:
                before = groups[at - 1][-1] if at else None
                after = groups[at + 1][0] if at + 1 < len(groups) else None
                assert not isinstance(before, str) and not isinstance(after, str)
                if before and after and before.part is after.part and isinstance(before.part, Paragraph):
                    self._lines_of(before.part)[before.number] += texts
                else:
                    self._adder.add(texts, before, after)

    def _lines_of(self, paragraph: Paragraph) -> list[list[str]]:
        return self._paragraphs.setdefault(paragraph, [[line] for line in paragraph.body.split("\n")])

    def _change_line(self, line: SourceLine, text: str) -> None:
        if not isinstance(paragraph := line.part, Paragraph):
            if _COMMENT_QUOTE.sub(r"\1: ", line.text) != _COMMENT_QUOTE.sub(r"\1: ", text.strip()):
                raise CannotKeepError(f"{line.area} ({line.text[:60]!r})")
            return
        if line.number == 0 and paragraph.prefix and text.startswith(paragraph.prefix):
            text = text.removeprefix(paragraph.prefix)
        elif line.number == 0:
            level, label, rest = read_prefix(text)
            if level != paragraph.level and (paragraph.level or not line.text.startswith("#")):
                paragraph.element.style = self._adder.writer.heading_style(level) if level else None
            if level and (paragraph.level or not line.text.startswith("#")):
                text = text.lstrip().removeprefix("#" * level)
            # A list's numbers are Word's own, so a new one is left for Word to count.
            counted = re.match(r"\s*" + re.sub(r"\d+", r"\\d+", re.escape(paragraph.label)) + r"\s", text)
            if paragraph.label and (counted or label):
                text = text[counted.end() :] if counted else rest
            elif paragraph.label:
                _drop_number(paragraph.element)
        self._lines_of(paragraph)[line.number][0] = text

    def _rewrite(self, old: list[Shown], text: str, paragraph: Any) -> None:
        letters = read_like(text, old)
        filled = [at for at, (letter, _) in enumerate(letters) if not letter.isspace()]
        self._rewriter.change(old, letters[filled[0] : filled[-1] + 1] if filled else [], paragraph)

    def _change_row(self, table: WordTable, line: SourceLine, text: str) -> None:
        cells = table.rows[line.element]
        if text.strip() == line.text.strip():
            texts: list[str] | None = [cell.text for cell in cells]
        elif cells[0] is cells[-1] and len(split_row(text)) <= len(split_row(line.text)):
            texts = [text.strip()] * len(cells)
        else:
            texts = _cut_like(text, [cell.text for cell in cells]) or cells_for(text, table)
        if texts is None:
            raise CannotKeepError(f"the columns of a table, since {text[:60]!r} has not {len(cells)} cells")
        for cell, each in zip(cells, texts, strict=True):
            self._cells.setdefault(cell, set()).add(each)

    def _write_cell(self, cell: WordCell, texts: set[str]) -> None:
        if len(texts) > 1:
            raise CannotKeepError(f"a merged cell ({cell.text[:60]!r}), which must change in each place that it covers")
        if (text := texts.pop()) != cell.text:
            if cell.element is None:
                raise CannotKeepError(f"the shape of a table, which has no cell for {text[:60]!r}")
            last = cell.content[-1] if cell.content else None
            paragraph = last.element if isinstance(last, Paragraph) else next(cell.element.iter(f"{W}p"))
            self._rewrite(letters_of_cell(cell), text, paragraph)

    def _delete_row(self, line: SourceLine, is_whole_table: bool) -> None:
        if is_whole_table and not self._may_drop_tables:
            raise CannotKeepError(f"a table ({line.text[:60]!r})")
        row = line.element
        if held := _held_in(row):
            raise CannotKeepError(f"{held} in the row {line.text[:60]!r}")
        # The row below takes over a merged cell that starts in this one.
        following = next(row.itersiblings(f"{W}tr"), None)
        below = {} if following is None else {cell.grid_offset: cell for cell in following.tc_lst}
        for cell in row.findall(f"{W}tc"):
            other = below.get(cell.grid_offset) if value(cell, "tcPr/vMerge") == "restart" else None
            if other is not None and value(other, "tcPr/vMerge") not in (None, "restart"):
                other.getparent().replace(other, deepcopy(cell))
        holder = next(row.iterancestors(f"{W}tbl"))
        row.getparent().remove(row)
        if next(holder.iter(f"{W}tr"), None) is None:
            holder.getparent().remove(holder)


def _cut_like(text: str, cells: list[str]) -> list[str] | None:
    """Cuts a row whose cells hold the separator themselves at the places where they were cut before."""
    pieces, counts = split_row(text), [len(split_row(cell)) for cell in cells]
    if len(pieces) != sum(counts):
        return None
    return [CELL_SEPARATOR.join(pieces[sum(counts[:at]) :][:count]).strip() for at, count in enumerate(counts)]


def _held_in(part: Any) -> str | None:
    found = next(part.iter(*(f"{W}{tag}" for tag in _NOT_TEXT)), None)
    return None if found is None else _NOT_TEXT[found.tag.removeprefix(W)]


def _drop_number(paragraph: Any) -> None:
    paragraph.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = 0


def _delete_paragraph(paragraph: Any) -> None:
    """One that holds more than text stays, without its text."""
    neighbours = [getattr(each, "tag", None) for each in (paragraph.getprevious(), paragraph.getnext())]
    is_needed = set(neighbours) <= {f"{W}tbl", f"{W}sectPr", None} and neighbours != [None, f"{W}tbl"]
    if is_needed or _held_in(paragraph) or any(each.get(f"{W}type") for each in paragraph.iter(f"{W}br")):
        if find(paragraph, "pPr") is not None:
            _drop_number(paragraph)
        return
    for bookmark in list(paragraph.iter(f"{W}bookmarkStart", f"{W}bookmarkEnd")):
        paragraph.addprevious(bookmark)
    paragraph.getparent().remove(paragraph)


def _saved(file: WordFile, original: bytes, before: dict[str, bytes]) -> bytes:
    """Every part that did not change keeps its bytes. `before` has them as python-docx would have saved them."""
    from docx.opc.oxml import serialize_part_xml
    from docx.oxml import parse_xml

    changed = {name: content for name, content in saved_parts(file.document).items() if content != before.get(name)}
    for part, root in file.roots.items():
        if not hasattr(part, "element") and (xml := serialize_part_xml(root)) != serialize_part_xml(
            parse_xml(part.blob)
        ):
            changed[part.partname.membername] = xml
    with zipfile.ZipFile(io.BytesIO(original)) as source, zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for entry in source.infolist():
            archive.writestr(entry, changed.pop(entry.filename, b"") or source.read(entry))
        for name, content in changed.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _check(result: list[SourceLine], old: list[SourceLine], new: list[str], pairs: list[Pair]) -> None:
    """The document must now read as the text does, but for Markdown's marks and the numbers that Word counts."""

    def gist(line: str) -> str:
        return re.sub(r"\[\^e?\d+\]|[\s|~*_`()\\]|<br ?/?>", "", without_prefix(_COMMENT_QUOTE.sub(r"\1: ", line)))

    labels = {line.part.label for line in (*old, *result) if isinstance(line.part, Paragraph)}
    counted = "|".join(sorted({re.sub(r"\d+", r"\\d+", re.escape(label)) for label in labels if label}, reverse=True))

    def key(line: str) -> str:
        line = " | ".join(map(without_prefix, split_row(line))) if "|" in line else line
        return gist(re.sub(rf"^[#\s]*(?:{counted})\s", "", line) if counted else line)

    held = Counter(key(line.text) for line in result)
    numbered = {(read_prefix(line.text)[1], key(line.text)) for line in result}
    for a, b in pairs:
        if b is None or TABLE_RULE.fullmatch(text := new[b]) or not re.search(r"\w", text):
            continue
        found = next((each for each in (key(text), key(plain(inline(text.lstrip("> "))))) if held[each]), None)
        if found is None:
            raise CannotKeepError(f"the formatting of the line {text[:60]!r}")
        held[found] -= 1
        label = read_prefix(text)[1]
        is_new_number = label not in ("", "-", "*", "•") and (a is None or label != read_prefix(old[a].text)[1])
        if is_new_number and not label.startswith("[") and (label, found) not in numbered:
            raise CannotKeepError(f"its automatic numbering, which would not give {text[:60]!r} that number")

"""Fills a Word template, wherever Word has cut its placeholders into runs."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from planloop_workspace.documents.blocks import Span
from planloop_workspace.documents.markdown import PLAIN, cleaned
from planloop_workspace.documents.placeholders import Values
from planloop_workspace.documents.word.make import packed
from planloop_workspace.documents.word.read import WordFile
from planloop_workspace.documents.word.runs import Rewriter, Shown
from planloop_workspace.documents.word.styles import W


def word_texts(data: bytes, name: str) -> list[str]:
    """Of each paragraph, also in tables, text boxes, headers, footers and notes."""
    return ["".join(each.letter for each in letters) for _, letters in _paragraphs(WordFile(data, name))]


def fill_word(data: bytes, name: str, values: Values) -> bytes:
    from docx.opc.oxml import serialize_part_xml

    file, rewriter = WordFile(data, name), Rewriter()
    for paragraph, letters in list(_paragraphs(file)):
        for start, end, text in values.found_in("".join(each.letter for each in letters)):
            rewriter.replace(letters, start, end, [(letter, PLAIN) for letter in cleaned(text)], paragraph)
    rewriter.finish()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {entry: archive.read(entry) for entry in archive.namelist()}
    for part, root in file.roots.items():
        _unlink_merge_fields(root)
        parts[part.partname.lstrip("/")] = serialize_part_xml(root)
    return packed(parts)


def _paragraphs(file: WordFile) -> Iterator[tuple[Any, list[Shown]]]:
    for paragraph in (
        each for root in file.roots.values() if root.tag != f"{W}comments" for each in root.iter(f"{W}p")
    ):
        own = (text for text in paragraph.iter(f"{W}t") if next(text.iterancestors(f"{W}p")) is paragraph)
        spans = (Span(text.text or "", source=text) for text in own)
        yield paragraph, [Shown(letter, span, offset) for span in spans for offset, letter in enumerate(span.text)]


def _unlink_merge_fields(root: Any) -> None:
    """Word would put a field's placeholder back, as when it prints."""
    for simple in [each for each in root.iter(f"{W}fldSimple") if "MERGEFIELD" in each.get(f"{W}instr", "")]:
        for run in list(simple):
            simple.addprevious(run)
        simple.getparent().remove(simple)
    open_fields: list[list[Any]] = []
    for mark in list(root.iter(f"{W}fldChar", f"{W}instrText")):
        if mark.get(f"{W}fldCharType") == "begin":
            open_fields.append([])
        if open_fields:
            open_fields[-1].append(mark)
        if mark.get(f"{W}fldCharType") == "end" and open_fields:
            marks = open_fields.pop()
            if "".join(each.text or "" for each in marks).split()[:1] == ["MERGEFIELD"]:
                for each in marks:
                    each.getparent().remove(each)

"""Changes the words of a paragraph or a cell, and leaves the runs that hold its other words as they are."""

import re
from collections import defaultdict
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from planloop_workspace.documents.blocks import Span
from planloop_workspace.documents.markdown import PLAIN, Letter, Look, inline, plain, runs, with_strikes
from planloop_workspace.documents.word.make import add_runs, element
from planloop_workspace.documents.word.read import MARKS, Paragraph, WordCell
from planloop_workspace.documents.word.styles import W, find

_TOKEN = re.compile(r"\[\^e?\d+\]|\w+|.", re.DOTALL)
_HELD = {
    "txbxContent": "a text box",
    "footnoteReference": "a footnote",
    "endnoteReference": "an endnote",
    "t": "a formula",
}
_SPECIAL = tuple(f"{W}{tag}" for tag in ("strike", "dstrike", "vertAlign", "vanish", "rPrChange", "ins", "del"))


class CannotKeepError(Exception):
    """Its message names what the edit would lose."""


class Shown(NamedTuple):
    """A letter as the reader gave it."""

    letter: str
    span: Span
    offset: int = 0
    """In its span. A line break in a cell is shown as two letters, which share theirs."""


def letters_of(paragraph: Paragraph) -> list[Shown]:
    """Without the marks of struck-out text, which are compared as formatting."""
    shown = [
        Shown(letter, span, offset)
        for span in paragraph.spans
        for offset, letter in enumerate(span.text if span.source is not None else span.text.replace("~~", ""))
    ]
    text = "".join(each.letter for each in shown)
    return shown[len(text) - len(text.lstrip()) : len(text.rstrip())]


def letters_of_cell(cell: WordCell) -> list[Shown]:
    shown: list[Shown] = []
    for part in cell.content:
        if not isinstance(part, Paragraph):
            raise CannotKeepError("a table inside a table")
        lead = ", " * bool(shown) + f"{part.label} " * bool(part.label)
        shown += [Shown(letter, Span(lead)) for letter in lead]
        for each in letters_of(part):
            shown += [each._replace(letter=letter) for letter in (", " if each.letter == "\n" else each.letter)]
    return shown


def read_like(text: str, old: list[Shown]) -> list[Letter]:
    """Takes `text` for Markdown, unless that would misread the words that were there."""
    before = "".join(each.letter for each in old)
    letters = [(letter, PLAIN) for letter in text]
    if "~~" in before:
        return letters
    return inline(text) if plain(inline(before)) == before else with_strikes(letters)


def usual_format(paragraph: Any) -> Any:
    """That of most of its letters, for new text that stands beside them."""
    weights: dict[str, int] = defaultdict(int)
    formats = {}
    for run in paragraph.iter(f"{W}r"):
        key = "" if find(run, "rPr") is None else str(find(run, "rPr").xml).strip()
        weights[key] += sum(len(text.text or "") for text in run.iterchildren(f"{W}t"))
        formats[key] = find(run, "rPr")
    chosen = formats[max(weights, key=weights.__getitem__)] if weights else find(paragraph, "pPr/rPr")
    chosen = None if chosen is None else deepcopy(chosen)
    for setting in [] if chosen is None else list(chosen.iterchildren(*_SPECIAL)):
        setting.getparent().remove(setting)
    return chosen


class Rewriter:
    """Gathers changes, since one run may hold several lines, and then makes them."""

    def __init__(self) -> None:
        self._texts: dict[Any, tuple[Span, list[list[Letter]]]] = {}
        """For each element that changes, what stands in the place of each of its letters."""

    def change(self, old: list[Shown], new: list[Letter], paragraph: Any) -> None:
        """Text with no run to go into is added at the end of `paragraph`."""
        before = _tokens([(each.letter, Look(is_struck=each.span.is_struck)) for each in old])
        after = _tokens([(letter, Look(is_struck=look.is_struck)) for letter, look in new])
        starts = [[0] for _ in range(2)]
        for places, tokens in zip(starts, (before, after), strict=True):
            for token in tokens:
                places.append(places[-1] + len(token))
        for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=len(before) > 2000).get_opcodes():
            start, end, added = starts[0][a], starts[0][b], new[starts[1][c] : starts[1][d]]
            if kind == "equal":
                self._restyle(old[start:end], added)
            else:
                self.replace(old, start, end, added, paragraph)

    def finish(self) -> None:
        for source, (span, places) in self._texts.items():
            _rewrite(source, span, [letter for place in places for letter in place])

    def _place(self, shown: Shown) -> list[Letter]:
        span = shown.span
        if span.source not in self._texts:
            self._texts[span.source] = (span, [[(letter, Look(is_struck=span.is_struck))] for letter in span.text])
        return self._texts[span.source][1][shown.offset]

    def _restyle(self, old: list[Shown], new: list[Letter]) -> None:
        for shown, (letter, look) in zip(old, new, strict=True):
            is_blank_strike = letter.isspace() and not shown.span.text.strip()
            if _is_text(shown) and look != Look(is_struck=shown.span.is_struck) and not is_blank_strike:
                place = self._place(shown)
                place[-1] = (place[-1][0], look)

    def replace(self, old: list[Shown], start: int, end: int, added: list[Letter], paragraph: Any) -> None:
        """The new letters take the formatting of the first that they replace."""
        for shown in old[start:end]:
            if _is_text(shown):
                self._place(shown).clear()
            elif shown.span.source is not None:
                raise CannotKeepError(_HELD[shown.span.source.tag.partition("}")[2]])
        if not added:
            return
        replaced = next(filter(_is_text, old[start:end]), None)
        following = old[end] if end < len(old) and _is_text(old[end]) else None
        last = old[start - 1] if start and _is_text(old[start - 1]) else None
        if replaced:
            self._place(replaced).extend(added)
        elif last and _may_grow(last):
            self._place(last).extend(added)
        elif following:
            self._place(following)[:0] = added
        elif last and end < len(old):
            self._place(last).extend(added)
        elif end < len(old):
            paragraph.insert(int(find(paragraph, "pPr") is not None), run := element("<w:r/>"))
            run.text = plain(added)
        else:
            add_runs(paragraph, added, usual_format(paragraph))


def _tokens(letters: list[Letter]) -> list[str]:
    return [token for text, _ in runs(letters) for token in _TOKEN.findall(text)]


def _is_text(shown: Shown) -> bool:
    source = shown.span.source
    return source is not None and (source.tag == f"{W}t" or source.tag in MARKS)


def _may_grow(shown: Shown) -> bool:
    """Words that follow a superscript, a link or a field are no part of it."""
    run = shown.span.source.getparent()
    is_linked = run.getparent().tag in (f"{W}hyperlink", f"{W}fldSimple") or find(run.getnext(), "fldChar") is not None
    return not shown.span.position and not is_linked


def _rewrite(source: Any, span: Span, letters: list[Letter]) -> None:
    from docx.text.font import Font

    run, pieces = source.getparent(), runs(letters)
    # Word would put back a control's bound value, or go on taking its text for a prompt.
    for control in source.iterancestors(f"{W}sdt"):
        for setting in control.findall(f"{W}sdtPr/{W}dataBinding") + control.findall(f"{W}sdtPr/{W}showingPlcHdr"):
            setting.getparent().remove(setting)
    is_same_look = all(look == Look(is_struck=span.is_struck) for _, look in pieces)
    if source.tag == f"{W}t" and pieces and is_same_look and not re.search("[\t\n]", pieces[0][0]):
        source.text = pieces[0][0]
        source.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        return
    formatting, holder = find(run, "rPr"), element("<w:p/>")
    add_runs(holder, letters, formatting)
    for made, (_, look) in zip(holder, pieces, strict=True):
        if span.is_struck and not look.is_struck:
            Font(made).strike = Font(made).double_strike = False
    if rest := list(source.itersiblings()):
        holder.add_r().extend([*([] if formatting is None else [deepcopy(formatting)]), *rest])
    # A page break is no line break, though both are read as one.
    if source.get(f"{W}type") and "\n" in plain(letters):
        holder.find(f"{W}r/{W}br").set(f"{W}type", source.get(f"{W}type"))
    run.remove(source)
    for made in reversed(holder):
        run.addnext(made)
    if all(each.tag == f"{W}rPr" for each in run):
        run.getparent().remove(run)

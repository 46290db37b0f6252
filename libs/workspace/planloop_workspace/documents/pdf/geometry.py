"""Where a page's words and ruled lines are. `x` grows along the text and `y` down it, however the page is turned."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

# PDFium joins the halves of a word that is broken over two lines, with one of these between them.
_WORD = re.compile("[^\\s\x02\ufffe]+[\x02\ufffe]?")
_MAX_SEGMENTS = 20_000
_THIN = 2.5
_FORM_DEPTH = 5


@dataclass(slots=True)
class Word:
    text: str
    start: int
    """Its place in the page's text, which is in the order of drawing."""
    left: float
    right: float
    top: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


@dataclass(frozen=True, slots=True)
class Rule:
    """A line at `at` on one axis, from `start` to `end` on the other."""

    at: float
    start: float
    end: float


@dataclass
class Geometry:
    words: list[Word]
    across: list[Rule]
    down: list[Rule]


def measure(page: Any, text_page: Any, text: str) -> Geometry:
    """Asks PDFium about the first and last letter of each word only, which keeps a page to a few milliseconds."""
    import pypdfium2.raw as pdfium

    handle, box = text_page.raw, pdfium.FS_RECTF()
    is_aligned = len(text) == text_page.count_chars()
    wide = [found.start() for found in re.finditer("[\U00010000-\U0010ffff]", text)]

    def letter(place: int) -> int:
        if is_aligned:
            return place
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(handle, place + sum(at < place for at in wide)))

    def turns_at(place: int) -> int:
        return round(float(pdfium.FPDFText_GetCharAngle(handle, letter(place))) / (math.pi / 2)) % 4

    found = list(_WORD.finditer(text))
    sampled = Counter(turns_at(each.start()) for each in found[:: len(found) // 20 + 1])
    turns = sampled.most_common(1)[0][0] if sampled else 0
    words = []
    for each in found:
        pdfium.FPDFText_GetLooseCharBox(handle, letter(each.start()), box)
        left, right, top, bottom = box.left, box.right, box.top, box.bottom
        pdfium.FPDFText_GetLooseCharBox(handle, letter(each.end() - 1), box)
        x0, y0 = _turned(min(left, box.left), max(top, box.top), turns)
        x1, y1 = _turned(max(right, box.right), min(bottom, box.bottom), turns)
        words.append(Word(each[0], each.start(), min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)))
    # A watermark or a note along the margin would join lines that have nothing in common.
    usual = sorted(word.height for word in words)[len(words) // 2] if words else 0
    words = [word for word in words if 0 < word.height < 4 * usual]
    objects = (pdfium.FPDFPage_GetObject(page.raw, number) for number in range(pdfium.FPDFPage_CountObjects(page.raw)))
    across, down = [], []
    for _, (start, end) in zip(range(_MAX_SEGMENTS), _segments(objects, []), strict=False):
        (x0, y0), (x1, y1) = _turned(*start, turns), _turned(*end, turns)
        if abs(y0 - y1) < 1 and abs(x0 - x1) > _THIN:
            across.append(Rule(y0, min(x0, x1), max(x0, x1)))
        elif abs(x0 - x1) < 1 and abs(y0 - y1) > _THIN:
            down.append(Rule(x0, min(y0, y1), max(y0, y1)))
    return Geometry(words, _joined(across), _joined(down))


def _turned(x: float, y: float, turns: int) -> tuple[float, float]:
    return ((x, -y), (-y, -x), (-x, y), (y, x))[turns]


def _segments(objects: Iterable[Any], outer: list[Any]) -> Iterator[tuple[tuple[float, float], tuple[float, float]]]:
    """The straight pieces of stroked paths and of filled ones as thin as a line."""
    import pypdfium2
    import pypdfium2.raw as pdfium

    x, y, fill, stroke, matrix = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int(), pdfium.FS_MATRIX()
    for each in objects:
        if (kind := pdfium.FPDFPageObj_GetType(each)) not in (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_FORM):
            continue
        pdfium.FPDFPageObj_GetMatrix(each, matrix)
        matrices = [pypdfium2.PdfMatrix.from_raw(matrix), *outer]
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            count = pdfium.FPDFFormObj_CountObjects(each) if len(outer) < _FORM_DEPTH else 0
            yield from _segments((pdfium.FPDFFormObj_GetObject(each, number) for number in range(count)), matrices)
            continue
        pdfium.FPDFPath_GetDrawMode(each, fill, stroke)
        strokes: list[list[tuple[float, float]]] = []
        for number in range(min(pdfium.FPDFPath_CountSegments(each), _MAX_SEGMENTS)):
            segment = pdfium.FPDFPath_GetPathSegment(each, number)
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            point = x.value, y.value
            for step in matrices:
                point = step.on_point(*point)
            if not strokes or pdfium.FPDFPathSegment_GetType(segment) != pdfium.FPDF_SEGMENT_LINETO:
                strokes.append([])
            strokes[-1].append(point)
        for points in strokes:
            if stroke.value or min(max(axis) - min(axis) for axis in zip(*points, strict=True)) <= _THIN:
                yield from pairwise(points)


def _joined(rules: list[Rule]) -> list[Rule]:
    """Pieces that touch, and the two edges of a thick line, become one rule."""
    tracks: list[list[Rule]] = []
    for rule in sorted(rules, key=lambda rule: rule.at):
        if not tracks or rule.at - tracks[-1][0].at > _THIN + 1:
            tracks.append([])
        tracks[-1].append(rule)
    joined: list[Rule] = []
    for track in tracks:
        at = track[0].at
        for rule in sorted(track, key=lambda rule: rule.start):
            if joined and joined[-1].at == at and rule.start <= joined[-1].end + _THIN + 1:
                joined[-1] = Rule(at, joined[-1].start, max(rule.end, joined[-1].end))
            else:
                joined.append(Rule(at, rule.start, rule.end))
    return joined

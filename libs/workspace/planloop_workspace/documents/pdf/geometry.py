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
    end: int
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
    exponents: list[int]
    """The places in the text where raised digits follow others, with which they would be read as one number."""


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

    def box_at(place: int) -> tuple[float, float, float, float]:
        """Its left, right, top and bottom."""
        pdfium.FPDFText_GetLooseCharBox(handle, letter(place), box)
        if not turns:
            return box.left, box.right, -box.top, -box.bottom
        (x0, y0), (x1, y1) = _turned(box.left, box.top, turns), _turned(box.right, box.bottom, turns)
        return min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)

    words, exponents = [], []
    for each in found:
        (start, end), shown = each.span(), each[0]
        first, last = box_at(start), box_at(end - 1)
        if shown[-1].isdigit() and _is_raised(last, first):
            raised = next(place for place in range(start, end) if _is_raised(box_at(place), first))
            if text[raised - 1].isdigit():
                exponents.append(raised)
                shown = f"{text[start:raised]}^{text[raised:end]}"
        words.append(Word(shown, start, end, min(first[0], last[0]), max(first[1], last[1]), first[2], first[3]))
    # A watermark or a note along the margin would join lines that have nothing in common.
    usual = sorted(word.height for word in words)[len(words) // 2] if words else 0
    words = [word for word in words if 0 < word.height < 4 * usual]
    objects = (pdfium.FPDFPage_GetObject(page.raw, number) for number in range(pdfium.FPDFPage_CountObjects(page.raw)))
    across, down = [], []
    for _, (head, tail) in zip(range(_MAX_SEGMENTS), _segments(objects, []), strict=False):
        (x0, y0), (x1, y1) = _turned(*head, turns), _turned(*tail, turns)
        if abs(y0 - y1) < 1 and abs(x0 - x1) > _THIN:
            across.append(Rule(y0, min(x0, x1), max(x0, x1)))
        elif abs(x0 - x1) < 1 and abs(y0 - y1) > _THIN:
            down.append(Rule(x0, min(y0, y1), max(y0, y1)))
    return Geometry(words, _joined(across), _joined(down), exponents)


def _is_raised(box: tuple[float, ...], beside: tuple[float, ...]) -> bool:
    height = beside[3] - beside[2]
    return 0.2 * height < beside[3] - box[3] < 0.8 * height and box[0] > beside[0]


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

"""Makes a PDF of paragraphs and tables."""

import functools
import hashlib
import html
import io
import re
import unicodedata
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.markdown import Grid, Letter, Line, Look, plain, runs
from planloop_workspace.documents.pictures import Marks

_FONTS = {
    f"DejaVuSans{family}{f'-{style}' if style else ''}": (bool(family), "Bold" in style, "Oblique" in style)
    for family in ("", "Mono")
    for style in ("", "Bold", "Oblique", "BoldOblique")
}
_FONT_NAMES = {look: name for name, look in _FONTS.items()}
_SIZES = (10, 18, 14, 12, 11, 10, 10)
"""Of body text, and then of each level of heading."""
_MARGIN = 60
_INDENT = 20
_CELL_PADDING = 5
_SEAL = re.compile(rb"planloop (plain|style) ([0-9a-f]{64})")
_UNSEALED = b"0" * 64


def make_pdf(name: str, blocks: list[Line | Grid], marks: Marks) -> bytes:
    from reportlab.lib.pagesizes import A4, landscape
    from reportlab.platypus import SimpleDocTemplate, Spacer
    from reportlab.platypus.doctemplate import LayoutError

    grids = [block for block in blocks if isinstance(block, Grid)]
    is_wide = any(sum(_widths(grid)[0]) > A4[0] - 2 * _MARGIN for grid in grids)
    size = landscape(A4) if is_wide else A4
    document = SimpleDocTemplate(
        data := io.BytesIO(),
        pagesize=size,
        **dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN - 6),
        title=PurePosixPath(name).stem,
        author="",
        subject="",
        creator=f"planloop {'style' if is_styled(blocks) else 'plain'} {_UNSEALED.decode()}",
        invariant=True,
    )
    room = size[0] - 2 * _MARGIN, 0.8 * (size[1] - 2 * _MARGIN)
    parts = [part for block in blocks for part in _illustrated(block, name, marks, *room)]
    try:
        document.build(parts or [Spacer(1, 1)])
    except LayoutError:
        raise PlanloopError("bad_document", f"{name}: a table does not fit on a page; save it as .docx") from None
    return data.getvalue().replace(_UNSEALED, hashlib.sha256(data.getvalue()).hexdigest().encode(), 1)


def is_styled(blocks: list[Line | Grid]) -> bool:
    """Whether they have headings or emphasis, which the text of a PDF does not show."""
    return any(
        block.heading or any(any(look) for _, look in block.letters) for block in blocks if isinstance(block, Line)
    )


def made_as(data: bytes) -> str | None:
    """`plain` or `style` for a PDF that `make_pdf` made and nothing has changed since."""
    seal = _SEAL.search(data)
    if seal and hashlib.sha256(data.replace(seal[2], _UNSEALED, 1)).hexdigest().encode() == seal[2]:
        return seal[1].decode()
    return None


@functools.cache
def _font(name: str) -> Any:
    """Matplotlib brings these fonts to every system."""
    from reportlab.pdfbase import pdfmetrics, ttfonts

    spec = find_spec("matplotlib")
    assert spec and spec.origin
    font = ttfonts.TTFont(name, Path(spec.origin).parent / "mpl-data/fonts/ttf" / f"{name}.ttf")
    pdfmetrics.registerFont(font)
    return font


def _drawn(letters: list[Letter], name: str, is_bold: bool) -> Iterator[tuple[str, str, Look]]:
    """Each run of text, with a font that has its letters."""
    for text, look in runs(letters):
        text = re.sub("[\u00ad\u200b\ufe0e\ufe0f]", "", unicodedata.normalize("NFC", text)).expandtabs(4)
        fonts = (_FONT_NAMES[look.is_code, look.is_bold or is_bold, look.is_italic], "DejaVuSans")
        # Scripts that run from the right would come out backwards, with their letters unjoined.
        lacked = [
            [
                c
                for c in text
                if not _font(font).face.charToGlyph.get(ord(c)) or unicodedata.bidirectional(c) in ("R", "AL")
            ]
            for font in fonts
        ]
        if all(lacked):
            named = ", ".join(
                f"{c} ({unicodedata.name(c, f'U+{ord(c):04X}')})" for c in list(dict.fromkeys(lacked[1]))[:3]
            )
            raise PlanloopError("bad_document", f"{name}: a PDF cannot be made with {named}; save it as .docx")
        yield text, fonts[bool(lacked[0])], look


def _paragraph(letters: list[Letter], name: str, is_bold: bool, size: float, label: str = "", **style: Any) -> Any:
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.platypus import Paragraph

    markup = ""
    for text, font, look in _drawn(letters, name, is_bold):
        spaced = re.sub(r"(?<= ) " if markup else r"(?<![^ ]) ", "\u00a0", html.escape(text, quote=False))
        markup += f'<font name="{font}">{f"<strike>{spaced}</strike>" if look.is_struck else spaced}</font>'
    body = _font("DejaVuSans").fontName
    shape = ParagraphStyle("", fontName=body, bulletFontName=body, fontSize=size, leading=1.35 * size, **style)
    return Paragraph(markup or "\u00a0", shape, bulletText=label or None)


def _illustrated(block: Line | Grid, name: str, marks: Marks, width: float, height: float) -> list[Any]:
    """Its pictures come below a line or a table."""
    from reportlab.platypus import Image, Spacer

    pictures = []
    for letters in [cell for row in block.rows for cell in row] if isinstance(block, Grid) else [block.letters]:
        pictures += [marks[letter] for letter, _ in letters if letter in marks]
        letters[:] = [each for each in letters if each[0] not in marks]
    is_bare = pictures and isinstance(block, Line) and not plain(block.letters).strip()
    images = (Image(*picture.fitted(width, height), hAlign="LEFT") for picture in pictures)
    return [*([] if is_bare else _parts(block, name, width)), *(p for image in images for p in (image, Spacer(1, 7)))]


def _parts(block: Line | Grid, name: str, width: float) -> list[Any]:
    from reportlab.platypus import HRFlowable

    if isinstance(block, Grid):
        return [_table(block, name, width)]
    if block.is_rule:
        return [HRFlowable(width="100%", spaceBefore=4, spaceAfter=8)]
    indent = _INDENT * min(block.depth, 12)
    return [
        _paragraph(
            block.letters,
            name,
            bool(block.heading),
            _SIZES[block.heading],
            "•" if block.label == "-" else block.label,
            leftIndent=indent,
            bulletIndent=indent - _INDENT + 4,
            spaceBefore=10 * bool(block.heading),
            spaceAfter=7 if block.is_last else 1,
            keepWithNext=bool(block.heading),
        )
    ]


def _widths(grid: Grid) -> tuple[list[float], list[float]]:
    """What each column needs for its longest word, and for its longest cell."""
    font = _font(_FONT_NAMES[False, True, False])

    def needed(texts: Iterator[str]) -> float:
        return float(max((font.stringWidth(text, _SIZES[0] - 1) for text in texts), default=0)) + 2 * _CELL_PADDING + 1

    columns = [[plain(cell) for cell in column] for column in zip(*grid.rows, strict=True)]
    least = [needed(word[:30] for cell in column for word in cell.split()) for column in columns]
    return least, [needed(iter(column)) for column in columns]


def _table(grid: Grid, name: str, width: float) -> Any:
    from reportlab.platypus import LongTable

    least, most = _widths(grid)
    scale = min(1, width / sum(least))
    if scale < 0.55:
        message = f"{name}: a table of {len(least)} columns is too wide for a page; save it as .xlsx or .csv"
        raise PlanloopError("bad_document", message)
    share = min(1, max(0, width - sum(least)) / max(sum(most) - sum(least), 1))
    alignments = [("left", "center", "right").index(alignment) for alignment in grid.alignments]
    rows = [
        [
            _paragraph(cell, name, number == 0, (_SIZES[0] - 1) * scale, alignment=alignment)
            for cell, alignment in zip(row, alignments, strict=True)
        ]
        for number, row in enumerate(grid.rows)
    ]
    style = [
        ("GRID", (0, 0), (-1, -1), 0.5, "#888888"),
        ("BACKGROUND", (0, 0), (-1, 0), "#eeeeee"),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        *((side, (0, 0), (-1, -1), _CELL_PADDING * scale) for side in ("LEFTPADDING", "RIGHTPADDING")),
    ]
    widths = [(low + share * (high - low)) * scale for low, high in zip(least, most, strict=True)]
    is_tall = any(len(cell) * 6 > 25 * room for row in grid.rows for cell, room in zip(row, widths, strict=True))
    return LongTable(
        rows, widths, style=style, repeatRows=1, hAlign="LEFT", spaceBefore=4, spaceAfter=10, splitInRow=int(is_tall)
    )

"""Makes Word's paragraphs and tables, for a new document or to go into one."""

import hashlib
import io
import re
import unicodedata
import zipfile
from copy import deepcopy
from typing import Any

from planloop_workspace.documents.markdown import Grid, Letter, Line, plain, runs
from planloop_workspace.documents.pictures import Marks
from planloop_workspace.documents.word.pictures import place_pictures
from planloop_workspace.documents.word.styles import W, find

_DECLARED = f'xmlns:w="{W[1:-1]}"'
_INDENT = 360
"""In twentieths of a point."""
_DEEPEST = 8
_TEXT_WIDTH = 9000
_SEAL = b"planloop "
_SEAL_BYTES = len(_SEAL) + 64


def make_word(blocks: list[Line | Grid], marks: Marks) -> bytes:
    import docx
    from docx.shared import Cm

    document = docx.Document()
    section, about = document.sections[0], document.core_properties
    section.page_width, section.page_height = Cm(21), Cm(29.7)
    section.left_margin = section.right_margin = Cm(2.5)
    about.author = about.comments = ""
    writer = Writer(document)
    for block in blocks or [Line()]:
        for each in writer.elements(block):
            document.element.body.sectPr.addprevious(each)
    place_pictures(document, marks)
    return _sealed(packed(saved_parts(document), bytes(_SEAL_BYTES)))


def packed(parts: dict[str, bytes], comment: bytes = b"") -> bytes:
    """The same parts give the same bytes, so a task that is run again changes nothing."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        archive.comment = comment
    return data.getvalue()


def is_as_made(data: bytes) -> bool:
    """Whether `make_word` made it, and nothing has changed it since."""
    return _sealed(data) == data


def _sealed(data: bytes) -> bytes:
    return data[:-_SEAL_BYTES] + _SEAL + hashlib.sha256(data[:-_SEAL_BYTES]).hexdigest().encode()


def saved_parts(document: Any) -> dict[str, bytes]:
    document.save(data := io.BytesIO())
    with zipfile.ZipFile(data) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def element(xml: str) -> Any:
    """`xml` uses the prefix `w` without declaring it."""
    from docx.oxml import parse_xml

    return parse_xml(re.sub(r"^<[\w:]+", rf"\g<0> {_DECLARED}", xml))


def add_runs(paragraph: Any, letters: list[Letter], like: Any = None) -> None:
    """`like` is the formatting that they start from."""
    from docx.text.font import Font

    for text, look in runs(letters):
        run = paragraph.add_r()
        if like is not None:
            run.append(deepcopy(like))
        run.text = text
        font = Font(run)
        for setting, is_set in (("bold", look.is_bold), ("italic", look.is_italic), ("strike", look.is_struck)):
            if is_set:
                setattr(font, setting, True)
        if look.is_code:
            font.name = "Courier New"
        if _runs_from_right(text):
            font.rtl = True


def _runs_from_right(text: str) -> bool:
    directions = (unicodedata.bidirectional(letter) for letter in text)
    return next((each for each in directions if each in ("L", "R", "AL")), "L") != "L"


class Writer:
    """Adds to the document the styles and lists that its elements need. The caller places the elements."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._lists: dict[int, tuple[int, str]] = {}
        """At each depth, the open list and the label that it would give next."""

    def elements(self, block: Line | Grid) -> list[Any]:
        if isinstance(block, Grid):
            # Without a paragraph after it, Word would join a table to the next.
            return [self._table(block), element('<w:p><w:pPr><w:spacing w:after="0"/></w:pPr></w:p>')]
        depth = min(block.depth, _DEEPEST)
        self._lists = {each: known for each, known in self._lists.items() if each <= depth}
        settings = f'<w:pStyle w:val="{self.heading_style(block.heading)}"/>' if block.heading else ""
        if block.label:
            list_id = self._list(depth, block.label)
            settings += f'<w:numPr><w:ilvl w:val="{depth - 1}"/><w:numId w:val="{list_id}"/></w:numPr>'
        if block.is_rule:
            settings += '<w:pBdr><w:bottom w:val="single" w:sz="6" w:space="1" w:color="999999"/></w:pBdr>'
        if _runs_from_right(plain(block.letters)):
            settings += "<w:bidi/>"
        if not block.is_last:
            settings += '<w:spacing w:after="40"/>'
        if depth and not block.label:
            settings += f'<w:ind w:left="{_INDENT * (depth + 1)}"/>'
        paragraph = element(f"<w:p><w:pPr>{settings}</w:pPr></w:p>")
        add_runs(paragraph, block.letters)
        return [paragraph]

    def continues(self, label: str) -> bool:
        return any(label == expected for _, expected in self._lists.values())

    def heading_style(self, level: int) -> str:
        from docx.enum.style import WD_STYLE_TYPE
        from docx.shared import Pt

        styles, name = self._document.styles, f"Heading {level}"
        if name not in styles:
            style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=True)
            style.font.bold, style.font.size = True, Pt(max(11, 18 - 2 * level))
            style.paragraph_format.keep_with_next, style.paragraph_format.space_before = True, Pt(12)
        return str(styles[name].style_id)

    def _list(self, depth: int, label: str) -> int:
        list_id, expected = self._lists.get(depth, (0, ""))
        if label != expected:
            list_id = self._new_list(depth - 1, label)
        self._lists[depth] = (list_id, label if label == "-" else f"{int(label[:-1]) + 1}{label[-1]}")
        return list_id

    def _new_list(self, level: int, label: str) -> int:
        numbering = self._numbering()
        schemes = numbering.findall(f"{W}abstractNum")
        scheme_id = max((int(each.get(f"{W}abstractNumId")) for each in schemes), default=0) + 1
        levels = ""
        for each in range(level + 1):
            start, form, text = (
                (1, "bullet", "•") if label == "-" else (int(label[:-1]), "decimal", f"%{each + 1}{label[-1]}")
            )
            levels += (
                f'<w:lvl w:ilvl="{each}"><w:start w:val="{start}"/>'
                f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>'
                f'<w:pPr><w:ind w:left="{_INDENT * (each + 2)}" w:hanging="{_INDENT}"/></w:pPr></w:lvl>'
            )
        scheme = element(f'<w:abstractNum w:abstractNumId="{scheme_id}">{levels}</w:abstractNum>')
        first_list = find(numbering, "num")
        numbering.insert(len(numbering) if first_list is None else numbering.index(first_list), scheme)
        return int(numbering.add_num(scheme_id).numId)

    def _numbering(self) -> Any:
        from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
        from docx.opc.packuri import PackURI
        from docx.parts.numbering import NumberingPart

        main = self._document.part
        if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in main.rels.values()):
            name = PackURI("/word/numbering.xml")
            part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, element("<w:numbering/>"), main.package)
            main.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
        return main.numbering_part.element

    def _table(self, grid: Grid) -> Any:
        needs = [min(max(len(plain(cell)) for cell in column), 40) + 4 for column in zip(*grid.rows, strict=True)]
        widths = [min(need * 130, need * _TEXT_WIDTH // sum(needs)) for need in needs]
        sides = ("top", "left", "bottom", "right", "insideH", "insideV")
        borders = "".join(f'<w:{side} w:val="single" w:sz="4" w:color="888888"/>' for side in sides)
        columns = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
        table = element(
            f'<w:tbl><w:tblPr><w:tblW w:w="0" w:type="auto"/><w:tblBorders>{borders}</w:tblBorders></w:tblPr>'
            f"<w:tblGrid>{columns}</w:tblGrid></w:tbl>"
        )
        for number, cells in enumerate(grid.rows):
            table.append(row := element("<w:tr/>" if number else "<w:tr><w:trPr><w:tblHeader/></w:trPr></w:tr>"))
            shade = "" if number else '<w:shd w:val="clear" w:color="auto" w:fill="EEEEEE"/>'
            for letters, width, alignment in zip(cells, widths, grid.alignments, strict=True):
                cell = element(
                    f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{shade}</w:tcPr><w:p><w:pPr>'
                    f'<w:spacing w:before="40" w:after="40"/><w:jc w:val="{alignment}"/></w:pPr></w:p></w:tc>'
                )
                add_runs(cell[-1], letters, None if number else element("<w:rPr><w:b/></w:rPr>"))
                row.append(cell)
        return table

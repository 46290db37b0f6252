"""Word documents, as they look with all tracked changes accepted."""

import io
import re
from collections.abc import Iterator
from typing import Any

from planloop_contracts.base import PlanloopError

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MARKS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# A text box is stored twice, the second time for older programs.
_LEFT_OUT = (
    *(f"{_W}{tag}" for tag in ("del", "moveFrom", "pPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)


def read_word(data: bytes, name: str) -> str:
    """python-docx's own text leaves out insertions, content controls, text boxes and notes, so this walks its tree."""
    import docx
    from docx.oxml import parse_xml

    if not data.startswith(b"PK"):
        raise PlanloopError("bad_document", f"{name} is damaged, has a password, or is an old .doc; save it as .docx")
    document = docx.Document(io.BytesIO(data))
    levels = {
        style.style_id: int(level[1] or 1)
        for style in document.styles
        if (level := re.fullmatch(r"heading (\d)|title", style.name or "", re.IGNORECASE))
    }

    def lines_of(*kinds: str) -> list[str]:
        parts = (link.target_part for link in document.part.rels.values() if link.reltype.endswith(kinds))
        return list(dict.fromkeys(line for part in parts for line in _blocks(parse_xml(part.blob), levels)))

    body = _blocks(document.element, levels)
    return "\n".join([*lines_of("/header"), *body, *lines_of("/footnotes", "/endnotes", "/footer")]).strip()


def _blocks(parent: Any, levels: dict[str, int]) -> Iterator[str]:
    for element in parent:
        if element.tag == f"{_W}p":
            if text := "".join(_pieces(element, levels)).strip():
                style = element.find(f"{_W}pPr/{_W}pStyle")
                level = 0 if style is None else levels.get(style.get(f"{_W}val"), 0)
                is_item = element.find(f"{_W}pPr/{_W}numPr") is not None
                yield f"\n{'#' * level} {text}" if level else f"- {text}" if is_item else text
        elif element.tag == f"{_W}tr":
            cells = (cell for cell in element.iter(f"{_W}tc") if next(cell.iterancestors(f"{_W}tr")) is element)
            if (row := " | ".join(", ".join(_blocks(cell, {})) for cell in cells)).strip(" |"):
                yield row.replace("\n", ", ")
        elif element.tag not in _LEFT_OUT:
            yield from _blocks(element, levels)


def _pieces(parent: Any, levels: dict[str, int]) -> Iterator[str]:
    for element in parent:
        if element.tag == f"{_W}t":
            yield element.text or ""
        elif element.tag in _MARKS:
            yield _MARKS[element.tag]
        elif element.tag == f"{_W}txbxContent":
            yield "\n".join(["", *_blocks(element, levels), ""])
        elif element.tag not in _LEFT_OUT:
            yield from _pieces(element, levels)

"""A Word document as Markdown, with its emphasis, links and pictures."""

from itertools import groupby
from typing import Any

from planloop_workspace.documents.blocks import Span, text_of
from planloop_workspace.documents.markdown import escaped, markdown_table
from planloop_workspace.documents.pictures import image_markdown
from planloop_workspace.documents.word.pictures import PROPERTIES
from planloop_workspace.documents.word.read import Paragraph, WordFile, WordTable, block_of
from planloop_workspace.documents.word.styles import W, is_on, value

_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_BLIP = "{http://schemas.openxmlformats.org/drawingml/2006/main}blip"
_PICTURE_TYPES = ("png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff")


def word_as_markdown(data: bytes, name: str, folder: str) -> tuple[str, dict[str, bytes], list[str]]:
    """The text, the pictures by their addresses in `folder`, and the kinds of thing that are left out."""
    file = WordFile(data, name)
    links, body = file.document.part.rels, file.document.element.body
    places = {element: place for place, element in enumerate(body.iter())}
    pictures: dict[str, bytes] = {}
    placed = []
    for part in file.body:
        if start := [part.element] if isinstance(part, Paragraph) else part.elements:
            placed.append((places[start[0]], _markdown(part, links)))
    for blip in body.iter(_BLIP):
        link = links.get(blip.get(f"{_R}embed"))
        if link and not link.is_external and (ending := link.target_part.partname.ext.lower()) in _PICTURE_TYPES:
            pictures[address := f"{folder}/{len(pictures) + 1}.{ending}"] = link.target_part.blob
            about = (each for drawing in blip.iterancestors(f"{W}drawing") for each in drawing.iter(PROPERTIES))
            placed.append((places[blip], image_markdown(address, next((each.get("descr", "") for each in about), ""))))
    above, below = (
        list(dict.fromkeys(escaped(text_of([block_of(part)])) for part in parts))
        for parts in (file.headers, [*file.notes, *file.footers])
    )
    drawings = sum(1 for root in file.roots.values() for _ in root.iter(f"{W}drawing"))
    lost = ["comments"] * bool(file.comments) + ["charts, shapes or letterhead pictures"] * (drawings > len(pictures))
    return "\n\n".join([*above, *(text for _, text in sorted(placed)), *below]) + "\n", pictures, lost


def _markdown(part: Paragraph | WordTable, links: Any) -> str:
    if isinstance(part, WordTable):
        return markdown_table(part.table.rows)
    text = ""
    for (stars, address), spans in groupby(part.spans, lambda span: _look(span, links)):
        whole = "".join(span.text for span in spans)
        if words := whole.strip():
            shown = f"{stars}{escaped(words)}{stars}" if "\n" not in words else escaped(words)
            whole = whole.replace(words, f"[{shown}](<{address}>)" if address else shown)
        text += whole
    depth = int(value(part.element, "pPr/numPr/ilvl") or 0) if part.label == "-" else 0
    return "   " * min(depth, 1) + part.prefix + text.strip()


def _look(span: Span, links: Any) -> tuple[str, str]:
    """Its marks of emphasis, and the address that it links to."""
    if span.source is None:
        return "", ""
    run = span.source.getparent()
    link = links.get(run.getparent().get(f"{_R}id"))
    stars = "**" * is_on(value(run, "rPr/b")) + "*" * is_on(value(run, "rPr/i"))
    return stars, link.target_ref if link and link.is_external else ""

"""Counts what an Office or OpenDocument file holds besides its text and values."""

import io
import re
import zipfile
from collections import Counter
from xml.parsers import expat

from planloop_workspace.diffs.kinds import Kind

_BY_NAME = {
    "chart": r"\w+/charts/chart(?:Ex)?\d*\.xml",
    "picture": r"\w+/media/.+|Pictures/.+",
    "pivot table": r"xl/pivotTables/[^/]+\.xml",
    "slicer": r"xl/slicers/[^/]+\.xml",
    "data connection": r"xl/connections\.xml",
    "macro project": r"\w+/vbaProject\.bin|Basic/script-lc\.xml",
    "embedded file": r"\w+/embeddings/(?!.*\.xlsx$).+",
    "slide": r"ppt/slides/[^/]+\.xml",
    "page of speaker's notes": r"ppt/notesSlides/[^/]+\.xml",
    "header or footer": r"word/(?:header|footer)\d*\.xml",
}
_BY_TAG = {
    "spreadsheetml": {
        "f": "formula",
        "comment": "comment",
        "hyperlink": "link",
        "tablePart": "Excel table",
        "dataValidation": "validation rule",
        "cfRule": "conditional format",
        "definedName": "named range",
        "mergeCell": "merged range",
        "sparkline": "sparkline",
        "sheetProtection": "sheet protection",
    },
    "wordprocessingml": {
        "tbl": "table",
        "comment": "comment",
        "hyperlink": "link",
        "sdt": "form field",
        **dict.fromkeys(("footnoteReference", "endnoteReference"), "footnote"),
        **dict.fromkeys(("ins", "del", "moveTo"), "tracked change"),
    },
    "presentationml": {"cm": "comment"},
    "opendocument": {"annotation": "comment", "object": "chart", "page": "slide", "note": "footnote"},
}
_CONTENT = re.compile(
    r"xl/(?:workbook|worksheets/[^/]+|comments[^/]*|comments/[^/]+)\.xml|word/(?:document|comments)\.xml"
    r"|ppt/comments/[^/]+\.xml|content\.xml"
)
_OPEN_FORMULA = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 formula"
_PLURALS = {"page of speaker's notes": "pages of speaker's notes", "header or footer": "headers or footers"}
HAS_PARTS: tuple[Kind, ...] = ("workbook", "Word document", "presentation", "OpenDocument file")


def count_parts(data: bytes) -> Counter[str]:
    """By singular nouns. Nothing for the formats from before zip archives."""
    counts: Counter[str] = Counter()
    if not data.startswith(b"PK"):
        return counts
    nouns: dict[str, str | None] = {}

    def count(tag: str, attributes: dict[str, str]) -> None:
        if tag not in nouns:
            space, _, name = tag.rpartition(" ")
            nouns[tag] = next((tags.get(name) for family, tags in _BY_TAG.items() if family in space), None)
        noun = "formula" if _OPEN_FORMULA in attributes else nouns[tag]
        # Excel makes names of its own for filters and print areas.
        if noun and not attributes.get("name", "").startswith("_xlnm."):
            counts[noun] += 1

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            counts.update(noun for noun, pattern in _BY_NAME.items() if re.fullmatch(pattern, name))
            if _CONTENT.fullmatch(name):
                parser = expat.ParserCreate(namespace_separator=" ")
                parser.StartElementHandler = count
                with archive.open(name) as part:
                    parser.ParseFile(part)
    return counts


def parts_text(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else _PLURALS.get(noun, f'{noun}s')}"

"""Writes office files, the same bytes each time, and reads back those that a run has made."""

import csv
import html
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path

import docx
import openpyxl
import pypdfium2
import xlsxwriter
from reportlab.pdfgen.canvas import Canvas

from planloop_contracts.base import PlanloopError
from planloop_workspace.workbooks.calculation import calculate

Rows = list[list[str]]

COLUMN_WIDTH = 18
DOCUMENT_SUFFIXES = (".md", ".txt", ".html", ".docx", ".pdf")


def workbook(**sheets: Iterable[Sequence[object]]) -> bytes:
    """Each sheet has a bold header and wide columns, which an edit must keep."""
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        book.set_properties({"created": datetime(2025, 1, 1)})
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.set_column(0, 9, COLUMN_WIDTH)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, None if number else book.add_format({"bold": True}))
    return data.getvalue()


def word(text: str) -> bytes:
    document = docx.Document()
    for line in text.splitlines():
        document.add_paragraph(line)
    document.save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(undated := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED, 1)
    return undated.getvalue()


def pdf(text: str) -> bytes:
    """One page. Tabs set a line's parts in columns."""
    canvas = Canvas(data := io.BytesIO(), invariant=True)
    for row, line in enumerate(text.splitlines()):
        for column, part in enumerate(line.split("\t")):
            canvas.drawString(50 + 250 * column, 780 - 22 * row, part)
    canvas.save()
    return data.getvalue()


def tables_of(path: Path) -> dict[str, Rows]:
    """By sheet, without empty rows. A file that is no table, or cannot be read, has none."""
    try:
        if path.suffix == ".xlsx":
            sheets = _sheets(path)
        elif path.suffix in (".csv", ".tsv"):
            text = path.read_text("utf-8-sig")
            sheets = {"": list(csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.split("\n")[0].count)))}
        else:
            return {}
    except (ValueError, LookupError, csv.Error, zipfile.BadZipFile, PlanloopError):
        return {}
    return {title: [row for row in rows if any(row)] for title, rows in sheets.items()}


def _sheets(path: Path) -> dict[str, Rows]:
    """Formulas are calculated afresh, since a script may save them with no value, or with 0."""
    book, calculated = openpyxl.load_workbook(path), {}
    if any(cell.data_type == "f" for sheet in book for row in sheet.rows for cell in row):
        book.save(without_values := io.BytesIO())
        calculated = calculate(without_values.getvalue(), path.name).values
    return {
        sheet.title: [
            [_text(calculated.get(sheet.title, {}).get((cell.row, cell.column - 1), cell.value)) for cell in row]
            for row in sheet.rows
        ]
        for sheet in book
    }


def _text(value: object) -> str:
    return "" if value is None else str(value)


def text_of(path: Path) -> str:
    """Empty for a file that is no document, or does not open as its type."""
    try:
        if path.suffix == ".docx":
            with zipfile.ZipFile(path) as package:
                markup = package.read("word/document.xml").decode()
            return html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</w:p>|<w:(?:br|tab)/>", "\n", markup)))
        if path.suffix == ".pdf":
            with closing(pypdfium2.PdfDocument(path)) as pages:
                return "\n".join(page.get_textpage().get_text_range() for page in pages)
        text = path.read_text("utf-8-sig") if path.suffix in DOCUMENT_SUFFIXES else ""
    except (ValueError, LookupError, zipfile.BadZipFile, pypdfium2.PdfiumError):
        return ""
    return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", text)) if path.suffix == ".html" else text


def shows_a_picture(path: Path) -> bool:
    """It is a picture that is not blank, or has a picture or a chart in it."""
    data = path.read_bytes()
    if path.suffix in (".docx", ".xlsx"):
        return bool(re.search(rb"(?:word|xl)/(?:media|charts)/", data))
    if path.suffix == ".pdf":
        return bool(re.search(rb"/Subtype\s*/(?:Image|Form)|Matplotlib", data))
    if path.suffix in (".md", ".html"):
        links = re.findall(r"""!\[[^\]]*\]\(<?([^)>]+)|<img[^>]+src=["']([^"']+)""", data.decode(errors="replace"))
        return b"<svg" in data or any(
            link.startswith("data:image") or (path.parent / link).is_file() for link in map("".join, links)
        )
    is_picture = data.startswith((b"\x89PNG", b"\xff\xd8")) or (path.suffix == ".svg" and b"<svg" in data)
    return is_picture and len(data) > 3000

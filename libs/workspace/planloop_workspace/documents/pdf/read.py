"""PDF files, by PDFium. A page that is only a picture goes through OCR."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.model import Document, Ocr
from planloop_workspace.documents.pdf.geometry import measure
from planloop_workspace.documents.pdf.tables import TableFinder
from planloop_workspace.documents.scans import needs_ocr, read_by_ocr_remark, recognise

_OCR_SCALE = 300 / 72
_LONGEST_SIDE_PIXELS = 5000
_STAMP_CHARACTERS = 80
"""A scanner may add this much text of its own to a page."""
_OUTLINED_LETTERS = 100
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def open_pdf(data: bytes, name: str) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise PlanloopError("bad_document", f"{name} needs a password; save a copy without one") from None
        raise PlanloopError("bad_document", f"{name} is not a whole PDF: it is cut short or damaged") from None


def read_pdf(data: bytes, name: str, ocr: Ocr | None) -> Document:
    pages, scans = [], []
    for number, (page, text) in enumerate(_pages(data, name, TableFinder()), 1):
        if _is_scan(page, text):
            scans.append(number)
            scale = min(_OCR_SCALE, _LONGEST_SIDE_PIXELS / max(page.get_size()))
            text = recognise(page.render(scale=scale, grayscale=True).to_pil(), name, ocr) if ocr else ""
        pages.append(text)
    if scans and not ocr and not any(pages):
        raise needs_ocr(name)
    remarks = []
    if scans and ocr:
        remarks.append(read_by_ocr_remark(name))
    elif scans:
        numbers = ", ".join(map(str, scans[:10])) + ", ..." * (len(scans) > 10)
        remarks.append(f"{name}: scanned pages were not read ({numbers}); install Tesseract to read them.")
        pages = ["[A scanned page, not read.]" if number in scans else text for number, text in enumerate(pages, 1)]
    return Document(pages=pages, is_paged=True, remarks=remarks)


def pdf_tables(data: bytes, name: str) -> list[Table]:
    finder = TableFinder()
    scans = [number for number, (page, text) in enumerate(_pages(data, name, finder), 1) if _is_scan(page, text)]
    if scans and not finder.tables:
        raise PlanloopError("bad_table", f"{name} is a scan, and the tables of a scan cannot be queried")
    return finder.tables


def _pages(data: bytes, name: str, finder: TableFinder) -> Iterator[tuple[Any, str]]:
    for page in filled_pages(data, name):
        text_page = page.get_textpage()
        text = text_page.get_text_range()
        yield page, finder.read(measure(page, text_page, text), text, tidy)


def filled_pages(data: bytes, name: str) -> Iterator[Any]:
    """Each page, with its form fields as text. It is closed when the next is taken."""
    with open_pdf(data, name) as pdf:
        pdf.init_forms()
        for number in range(len(pdf)):
            page = _with_fields_filled_in(pdf, number)
            yield page
            page.close()


def _with_fields_filled_in(pdf: Any, number: int) -> Any:
    """What is typed into a form becomes text of its page, once that is loaded again."""
    page = pdf[number]
    if pdf.formenv:
        page.flatten()
        page.close()
        page = pdf[number]
    return page


def tidy(text: str) -> str:
    # PDFium marks a hyphen at a line's end with one of these, and has already joined the word.
    text = re.sub("[\x02\ufffe]", "-", text.replace("\r\n", "\n"))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return "\n".join(line.rstrip() for line in re.sub(r"[\x00-\x08\x0b-\x1f]", "", text).split("\n")).strip()


def _is_scan(page: Any, text: str) -> bool:
    """Also a page whose letters are drawn as outlines."""
    import pypdfium2

    if len(text) > _STAMP_CHARACTERS:
        return False
    objects = list(page.get_objects())
    pictures = [each for each in objects if each.type == pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]
    if not text:
        return bool(pictures) or len(objects) > _OUTLINED_LETTERS
    width, height = page.get_size()
    boxes = (picture.get_bounds() for picture in pictures)
    return bool(sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > 0.8 * width * height)

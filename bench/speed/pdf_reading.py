"""How long a page of a PDF takes to read with its tables found, beside PDFium's bare text.

Usage: python -m bench.speed.pdf_reading [PAGES]
"""

import io
import random
import sys
import time

import pypdfium2
from reportlab.pdfgen.canvas import Canvas

from planloop_workspace.documents.read import read_document

WORDS = "the payment was made for repair of a boiler and new pipes in kitchen with labour included"


def make(pages: int, columns: int) -> bytes:
    """Fifty lines to a page: prose if there are no columns, and else figures."""
    chance, canvas = random.Random(0), Canvas(data := io.BytesIO())
    for _ in range(pages):
        for y in range(780, 80, -14):
            for column in range(columns):
                canvas.drawRightString(120 + 85 * column, y, f"{chance.random() * 1000:.2f}")
            if not columns:
                canvas.drawString(60, y, " ".join(chance.choices(WORDS.split(), k=14)))
        canvas.showPage()
    canvas.save()
    return data.getvalue()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for kind, pdf in {"prose": make(count, 0), "table of 6 columns": make(count, 6)}.items():
        start = time.process_time()
        for page in pypdfium2.PdfDocument(pdf):
            page.get_textpage().get_text_range()
        middle = time.process_time()
        read_document(pdf, "a.pdf")
        bare, whole = ((end - begin) * 1000 / count for begin, end in ((start, middle), (middle, time.process_time())))
        print(f"{kind}: {whole:.1f} ms a page, and {bare:.1f} ms for the bare text")

"""Documents in the formats that people keep them in."""

import html
import io

import docx
import openpyxl
import pypdfium2
from reportlab.pdfgen.canvas import Canvas


def pdf(*pages, password=None):
    """Each page is a list of lines. Tabs set a line's cells in columns."""
    canvas = Canvas(data := io.BytesIO(), encrypt=password)
    for lines in pages:
        for row, line in enumerate(lines):
            for column, cell in enumerate(line.split("\t")):
                canvas.drawString(50 + 170 * column, 780 - 22 * row, cell)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def scan(lines, file_format="PDF"):
    picture = pypdfium2.PdfDocument(pdf(lines))[0].render(scale=3, grayscale=True).to_pil()
    picture.save(data := io.BytesIO(), file_format, resolution=216)
    return data.getvalue()


def word(lines):
    """A line with tabs is a table's row."""
    document = docx.Document()
    for line in lines:
        if len(cells := line.split("\t")) == 1:
            document.add_paragraph(line)
            continue
        for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
            cell.text = text
    document.save(data := io.BytesIO())
    return data.getvalue()


def page(lines):
    rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in line.split("\t")) for line in lines)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<meta charset="utf-8"><script>var hidden = 1</script><table>{body}</table>'.encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def saved(document):
    document.save(data := io.BytesIO())
    return data.getvalue()

"""What the reference solutions work with. They read the job's files, and know nothing of how those were made."""

import csv
import re
import shutil
import sqlite3
from datetime import datetime
from random import Random

import docx
import openpyxl
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from bench.quality.jobs.office.formats import tables_of, text_of


class Desk:
    """Each CSV file is a table under its own name, and each sheet under its title."""

    def __init__(self, folder):
        self.folder, self.db = folder, sqlite3.connect(":memory:")
        self.files = sorted(path for path in folder.rglob("*") if path.is_file())
        for path in self.files:
            for title, rows in tables_of(path).items():
                if len(rows) > 1:
                    self.load(title or path.stem, rows[0], rows[1:])

    def load(self, name, header, rows):
        self.db.execute(f"create table {name} ({', '.join(f'[{column}] numeric' for column in header)})")
        self.db.executemany(f"insert into {name} values ({', '.join('?' * len(header))})", rows)

    def load_texts(self, name, **patterns):
        """A table with a row for each file, of what each pattern finds in it."""
        rows = [
            [path.name, *(_iso(re.search(pattern, text_of(path))[1].strip()) for pattern in patterns.values())]
            for path in self.files
        ]
        self.load(name, ["file", *patterns], rows)

    def load_bills(self):
        fields = {"vendor": r"INVOICE\s+(.+)", "number": r"no\. (\S+)", "date": "date: (.+)", "vat": r"20%\s+(\S+)"}
        self.load_texts("bills", **fields, total=r"(?:due|payable)\s+(\S+)")
        self.db.execute("update bills set total = replace(total, ',', '')")

    def load_contracts(self):
        fields = {"firm": "engages (.+) from", "ends": r"until (.+?)\.", "notice": r"giving (\w+)"}
        self.load_texts("contracts", **fields, fee=r"fee is (\d+)")
        for word, number in {"fourteen": 14, "thirty": 30, "sixty": 60}.items():
            self.db.execute("update contracts set notice = ? where notice = ?", (number, word))

    def load_labels(self):
        signs = {"delivery": "parcel|courier|arrived", "quality": "snapped|peels|leaks", "price": "dear|half|costs"}
        rows = [
            (key, text, next((label for label, sign in signs.items() if re.search(sign, text)), "praise"))
            for key, text in self.rows("select * from reviews")
        ]
        self.load("labels", ["id", "comment", "label"], rows)

    def rows(self, query):
        return self.db.execute(query).fetchall()

    def say(self, *queries):
        rows = (row for query in queries for row in self.rows(query))
        return "\n".join(" | ".join(f"{c:,.2f}" if isinstance(c, float) else str(c) for c in row) for row in rows)

    def save(self, name, query, sheet=None):
        """With `sheet`, in a workbook that exists."""
        cursor, path = self.db.execute(query), self.path(name)
        rows = [[column[0] for column in cursor.description], *cursor]
        if path.suffix == ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
            return
        book = openpyxl.load_workbook(path) if sheet else openpyxl.Workbook()
        target = book.active if not sheet else book[sheet] if sheet in book else book.create_sheet(sheet)
        target.delete_rows(2, target.max_row)
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                target.cell(number, column, value)
        book.save(path)

    def edit(self, name, table, *statements):
        for statement in statements:
            self.db.execute(statement)
        self.save(name, f"select * from {table}", table)

    def path(self, name):
        (self.folder / name).parent.mkdir(exist_ok=True)
        return self.folder / name

    def move(self, new_name, how=shutil.move):
        for path in self.files:
            if name := new_name(path):
                how(path, self.path(name))

    def chart(self):
        Image.frombytes("L", (80, 80), Random(0).randbytes(6400)).save(path := self.path("chart.png"))
        return str(path)

    def write(self, name, text, chart=False):
        path = self.path(name)
        if path.suffix == ".docx":
            document = docx.Document()
            document.add_paragraph(text)
            if chart:
                document.add_picture(self.chart())
            document.save(path)
        elif path.suffix == ".pdf":
            canvas = Canvas(str(path))
            canvas.drawImage(self.chart(), 50, 300)
            canvas.drawString(10, 700, text.replace("\n", "; "))
            canvas.save()
        else:
            path.write_text(text)

    def letters(self, template, name, query):
        """The query's columns fill the template's blanks in turn."""
        blanks = re.sub(r"\{\{\w+\}\}|\[\w+\]", "{}", text_of(self.folder / template))
        for number, row in enumerate(self.rows(query)):
            self.write(name.format(number), blanks.format(*row))


def year_of(path):
    return datetime.fromtimestamp(path.stat().st_mtime).year


def _iso(text):
    return datetime.strptime(text, "%d %B %Y").date().isoformat() if re.fullmatch(r"\d\d \w+ \d{4}", text) else text

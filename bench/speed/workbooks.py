"""Times edits of a large workbook in the parser's process: python -m bench.speed.workbooks [ROWS]

The sheet has eight columns, two of them formulas, and a total under them.
"""

import asyncio
import io
import sys
import time
from random import Random

import xlsxwriter

from planloop_runtime.sandbox.parser import parse
from planloop_runtime.settings import Settings
from planloop_workspace.editing.model import TableEdit
from planloop_workspace.workbooks.editing import edit_sheet


def _orders(count: int) -> bytes:
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet, total = book.add_worksheet("Orders"), 0.0
        sheet.write_row(0, 0, ["Item", "Qty", "Price", "Region", "Customer", "Week", "Net", "Gross"])
        for row in range(1, count + 1):
            quantity, price = row % 97 + 1, row / 2
            sheet.write_row(row, 0, [f"item {row}", quantity, price, "North", row % 500, row % 52])
            sheet.write_formula(row, 6, f"=B{row + 1}*C{row + 1}", None, quantity * price)
            sheet.write_formula(row, 7, f"=G{row + 1}*1.25", None, quantity * price * 1.25)
            total += quantity * price
        sheet.write_formula(count + 1, 6, f"=SUM(G2:G{count + 1})", None, total)
    return data.getvalue()


async def main(count: int) -> None:
    data, rows, columns = _orders(count), list(range(2, count + 2)), list(range(8))
    table = [1], rows, columns
    edits = {
        "change one cell": TableEdit(*table, [*rows], [*columns], cells={(0, 1): 3}),
        "sort": TableEdit(*table, Random(0).sample(rows, count), [*columns]),
        "delete every other row": TableEdit(*table, [*rows[::2]], [*columns]),
        "add a column": TableEdit(*table, [*rows], [None, *columns], {0: "No."}, {(n, 0): n for n in range(count)}),
    }
    for name, edit in edits.items():
        started = time.perf_counter()
        await parse(Settings(), "orders.xlsx", edit_sheet, data, "orders.xlsx", "Orders", edit)
        print(f"{name}, {count:,} rows: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))

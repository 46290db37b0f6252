"""Puts a table on a sheet that is new or empty, and keeps the rest of the workbook."""

import itertools
import posixpath
from collections.abc import Sequence

from planloop_workspace.editing.model import TableEdit, Value
from planloop_workspace.workbooks.book import Book, opened
from planloop_workspace.workbooks.editing import Edited, edit_sheet
from planloop_workspace.workbooks.new import check_sheet_name
from planloop_workspace.workbooks.package import encoded, new_element
from planloop_workspace.workbooks.refusals import cannot_keep

_WORKSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"


def add_table(
    data: bytes, name: str, title: str | None, header: Sequence[str], rows: Sequence[Sequence[Value]]
) -> Edited:
    """With no title, on the first sheet."""
    remarks = []
    with opened(data, name) as book:
        title = title or next(iter(book.sheets.values())).name
        if (sheet := book.sheets.get(title.casefold())) is None:
            remarks.append(f"{name} had no sheet {title!r}, so it was added.")
            _add_sheet(book, title)
            data = book.saved()
        elif not all(cell.is_empty for _, _, cell in sheet.cells()):
            raise cannot_keep(f"sheet {title} of {name}", "holds something other than a table")
    columns = list(range(len(header)))
    edit = TableEdit(
        header_rows=[1],
        rows=[],
        columns=columns,
        new_rows=[None] * len(rows),
        new_columns=[*columns],
        names=dict(enumerate(header)),
        cells={(row, column): value for row, values in enumerate(rows) for column, value in enumerate(values)},
    )
    edited = edit_sheet(data, name, title, edit)
    return Edited(edited.data, remarks)


def _add_sheet(book: Book, title: str) -> None:
    """After the others, since defined names count sheets by their places."""
    check_sheet_name(title)
    package, folder = book.package, posixpath.dirname(book.part)
    entries = book.root.find("{*}sheets")
    if title.casefold() in {entry.get("name").casefold() for entry in entries}:
        raise cannot_keep(f"sheet {title}", "holds a chart, and no cells")
    links = [link for link, _ in package.links(book.part)]
    targets = (f"worksheets/sheet{number}.xml" for number in itertools.count(1))
    target = next(each for each in targets if posixpath.join(folder, each) not in package)
    taken = {link.get("Id") for link in links}
    link_id = next(each for number in itertools.count(1) if (each := f"rId{number}") not in taken)
    id_key = next(key for key in entries[0].attrib if key.endswith("}id"))
    kind = f"{id_key[1:].partition('}')[0]}/worksheet"
    links[-1].addnext(new_element(links[-1], "Relationship", Id=link_id, Type=kind, Target=target))
    number = 1 + max(int(entry.get("sheetId")) for entry in entries)
    entries.append(new_element(entries, "sheet", name=encoded(title), sheetId=str(number), **{id_key: link_id}))
    namespace = book.root.tag[1:].partition("}")[0]
    xml = f'<worksheet xmlns="{namespace}"><dimension ref="A1"/><sheetData/></worksheet>'
    package.add(posixpath.join(folder, target), _WORKSHEET, xml.encode())

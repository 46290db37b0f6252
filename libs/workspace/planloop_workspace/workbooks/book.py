"""An open workbook: its sheets, tables and names, and what its references and saved values mean."""

import gc
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from typing import NamedTuple

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

from planloop_contracts.base import PlanloopError
from planloop_workspace.workbooks.areas import Area, address
from planloop_workspace.workbooks.formulas import Formula, Name, Range, Reference, Structured, parse_formula, sheet_of
from planloop_workspace.workbooks.package import Element, Package, decoded, is_on
from planloop_workspace.workbooks.serials import serial
from planloop_workspace.workbooks.sheets import Cell, Sheet, string_text


@dataclass(frozen=True)
class CellError:
    code: str
    """As Excel shows it, such as #DIV/0!."""


Scalar = bool | float | str | CellError | None


class Spot(NamedTuple):
    sheet: Sheet
    row: int
    column: int

    def __str__(self) -> str:
        return f"{self.sheet.name}!{address(self.row, self.column)}"


class Table:
    """An Excel table, which the format calls a list object."""

    def __init__(self, sheet: Sheet, root: Element) -> None:
        self.sheet, self.root = sheet, root
        self.name: str = root.get("displayName") or root.get("name")
        self.header_rows = int(root.get("headerRowCount", 1))
        self.totals_rows = int(root.get("totalsRowCount", 0))
        self.refresh()

    def refresh(self) -> None:
        """Reads its place and columns again, after its XML has changed."""
        self.area = Area.parse(self.root.get("ref"))
        self.columns = [decoded(each.get("name")) for each in self.root.iterfind("{*}tableColumns/{*}tableColumn")]
        self._numbers = {name.casefold(): number for number, name in enumerate(self.columns, self.area.left)}

    def column(self, name: str) -> int | None:
        return self._numbers.get(decoded(name).casefold())

    def part(self, reference: Structured, row: int) -> Area | None:
        top, left, bottom, right = self.area
        first, last = top + self.header_rows, bottom - self.totals_rows
        spans = {
            "#all": (top, bottom),
            "#data": (first, last),
            "#headers": (top, first - 1),
            "#totals": (last + 1, bottom),
            "#this row": (row, row),
        }
        rows = [spans.get(part.lower(), (1, 0)) for part in reference.parts or ("#data",)]
        columns = [self.column(name) or 0 for name in reference.columns] or [left, right]
        area = Area(min(rows)[0], min(columns), max(end for _, end in rows), max(columns))
        return area if area.left and area.top <= area.bottom else None


class Book:
    def __init__(self, data: bytes) -> None:
        self.package = package = Package(data)
        self.part = package.related("", "officeDocument")[0]
        self.root = package.tree(self.part)
        targets = {link.get("Id"): to for link, to in package.links(self.part) if "worksheet" in link.get("Type")}
        listed = self.root.findall("{*}sheets/{*}sheet")
        self.sheets: dict[str, Sheet] = {}
        """The worksheets in order, by their names with case folded."""
        for entry in listed:
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            if link in targets:
                name = decoded(entry.get("name"))
                self.sheets[name.casefold()] = Sheet(package, name, targets[link])
        self.tables = {
            table.name.casefold(): table
            for sheet in self.sheets.values()
            for table in (Table(sheet, package.tree(part)) for part in package.related(sheet.part, "table"))
        }
        scopes = {str(n): self.sheets.get(decoded(entry.get("name")).casefold()) for n, entry in enumerate(listed)}
        self.names: dict[tuple[Sheet | None, str], Element] = {
            (scopes.get(entry.get("localSheetId")), entry.get("name").casefold()): entry
            for entry in self.root.iterfind("{*}definedNames/{*}definedName")
        }
        self.from_1904 = any(is_on(each.get("date1904")) for each in self.root.iterfind("{*}workbookPr"))
        self.recalculates = any(is_on(each.get("fullCalcOnLoad")) for each in self.root.iterfind("{*}calcPr"))

    @cached_property
    def string_items(self) -> list[Element]:
        parts = self.package.related(self.part, "sharedStrings")
        return list(self.package.tree(parts[0]).iterfind("{*}si")) if parts else []

    @cached_property
    def _strings(self) -> list[str]:
        return [decoded(string_text(item)) for item in self.string_items]

    def value(self, cell: Cell | None) -> Scalar:
        """The saved value. A date is its serial number."""
        if cell is None or cell.text is None:
            return None
        match cell.kind:
            case "n":
                return float(cell.text)
            case "s":
                return self._strings[int(cell.text)]
            case "b":
                return is_on(cell.text)
            case "e":
                return CellError(cell.text)
            case "d":
                moment = datetime.fromisoformat(cell.text) if "-" in cell.text else time.fromisoformat(cell.text)
                return serial(moment, self.from_1904)
        return decoded(cell.text)

    def has_result(self, cell: Cell) -> bool:
        """Programs that cannot calculate save nothing for a formula, or save 0 and ask Excel to recalculate."""
        return cell.text is not None and not (self.recalculates and cell.text in ("0", ""))

    def sheets_of(self, reference: Range, home: Sheet | None) -> list[Sheet]:
        """Several for Jan:Dec!B2, and none for another workbook's."""
        if not reference.prefix:
            return [home] if home else []
        name = sheet_of(reference.prefix).casefold()
        if name in self.sheets:
            return [self.sheets[name]]
        order = list(self.sheets)
        ends = sorted(order.index(end) for end in name.split(":") if end in order)
        return list(self.sheets.values())[ends[0] : ends[1] + 1] if len(ends) == 2 else []

    def table_of(self, reference: Structured, at: Spot | None) -> Table | None:
        if "[" in reference.prefix:
            return None
        if reference.table or at is None:
            return self.tables.get(reference.table.casefold())
        return next((t for t in self.tables.values() if t.sheet is at.sheet and t.area.holds(at.row, at.column)), None)

    def meaning(self, name: Name, home: Sheet | None) -> Formula | None:
        """What a name stands for, as seen from A1."""
        if "[" in name.prefix:
            return None
        scope = self.sheets.get(sheet_of(name.prefix).casefold()) if name.prefix else home
        for key in ((scope, name.name.casefold()), (None, name.name.casefold())):
            if key in self.names:
                return parse_formula(self.names[key].text or "")
        return parse_formula(f"{name.name}[]") if name.name.casefold() in self.tables else None

    def areas(self, reference: Reference, at: Spot) -> list[tuple[Sheet, Area]]:
        """The cells that a reference means. A name is followed only if it stands for one plain reference."""
        if isinstance(reference, Name):
            meant = self.meaning(reference, at.sheet)
            if meant is None or meant.between != ("", "") or isinstance(meant.references[0], Name):
                return []
            reference = meant.copied(at.row - 1, at.column - 1).references[0]
        if isinstance(reference, Range):
            return [(sheet, reference.area) for sheet in self.sheets_of(reference, at.sheet)]
        assert isinstance(reference, Structured)
        table = self.table_of(reference, at)
        area = table.part(reference, at.row) if table else None
        return [(table.sheet, area)] if table and area else []

    def saved(self) -> bytes:
        for sheet in self.sheets.values():
            sheet.save()
        return self.package.saved()


@contextmanager
def opened(data: bytes, name: str) -> Iterator[Book]:
    """Parts are read as they are needed, so damage can show at any time while the workbook is in use."""
    # Looking for garbage among a large sheet's millions of objects would take a third of the time.
    gc.disable()
    try:
        yield Book(data)
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, LookupError, ValueError) as error:
        message = f"{name} does not open as a workbook ({error}); save it again as .xlsx, with no password"
        raise PlanloopError("bad_table", message) from error
    finally:
        gc.enable()

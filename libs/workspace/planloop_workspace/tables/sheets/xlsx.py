"""Excel's .xlsx and .xlsm, read a row at a time, so that a cell far from the others costs nothing."""

import io
from collections.abc import Iterator
from functools import cached_property

from lxml import etree

from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.sheets.model import Fault, Sheet
from planloop_workspace.tables.sheets.number_formats import GENERAL, NumberFormat, built_in_format, parse_format
from planloop_workspace.workbooks.areas import Area, column_number
from planloop_workspace.workbooks.package import Element, Package, decoded, is_on

_Unsaved = tuple[Sheet, int, int, NumberFormat]


class XlsxReader:
    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name = data, name
        self._package = Package(data)
        self._part = next(iter(self._package.related("", "officeDocument")), "xl/workbook.xml")
        self._unsaved: list[_Unsaved] = []
        # Programs that cannot calculate save 0 for each formula, and ask Excel to calculate them all.
        recalculates = any(
            is_on(each.get("fullCalcOnLoad")) for each in self._package.tree(self._part).iterfind("{*}calcPr")
        )
        self._no_result = (None, "0", "") if recalculates else (None,)

    def sheets(self) -> list[Sheet]:
        root = self._package.tree(self._part)
        from_1904 = any(is_on(each.get("date1904")) for each in root.iterfind("{*}workbookPr"))
        links = self._package.links(self._part)
        parts = {link.get("Id"): part for link, part in links if link.get("Type", "").endswith("/worksheet")}
        sheets = []
        for entry in root.iterfind("{*}sheets/{*}sheet"):
            if part := parts.get(next((value for key, value in entry.items() if key.endswith("}id")), None)):
                sheets.append(Sheet(decoded(entry.get("name")), entry.get("state", "visible") != "visible", from_1904))
                self._fill(sheets[-1], part)
        if self._unsaved:
            self._calculate(sheets)
        return sheets

    @cached_property
    def _strings(self) -> list[str]:
        parts = self._package.related(self._part, "sharedStrings") or ["xl/sharedStrings.xml"]
        return [_string(item) for part in parts for item in self._elements(part, "{*}si")]

    @cached_property
    def _formats(self) -> dict[str, NumberFormat]:
        """By the number of a cell's style."""
        formats = {}
        for root in map(self._package.tree, self._package.related(self._part, "styles")):
            codes = {own.get("numFmtId"): own.get("formatCode", "") for own in root.iterfind("{*}numFmts/{*}numFmt")}
            for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
                number = style.get("numFmtId", "0")
                formats[str(index)] = parse_format(codes[number]) if number in codes else built_in_format(int(number))
        return formats

    def _elements(self, part: str, *tags: str) -> Iterator[Element]:
        source = io.BytesIO(self._package.read(part))
        for _, element in etree.iterparse(
            source, tag=tags, resolve_entities=False, huge_tree=True, remove_comments=True
        ):
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]

    def _fill(self, sheet: Sheet, part: str) -> None:
        row = 0
        for element in self._elements(part, "{*}row", "{*}mergeCell"):
            if element.tag.endswith("mergeCell"):
                sheet.merged.append(Area.parse(element.get("ref")))
                continue
            row, column = int(element.get("r") or row + 1), -1
            if is_on(element.get("hidden")):
                sheet.hidden_rows.add(row)
            for cell in element.iterchildren("{*}c"):
                reference = cell.get("r")
                column = column_number(reference.rstrip("0123456789")) - 1 if reference else column + 1
                if len(cell):
                    self._put(sheet, row, column, cell)

    def _put(self, sheet: Sheet, row: int, column: int, cell: Element) -> None:
        saved, has_formula, kind = None, False, cell.get("t", "n")
        for child in cell:
            tag = child.tag
            if tag[-1] == "v":
                saved = child.text or ("" if kind == "str" else None)
            elif tag.endswith("is"):
                saved, kind = _string(child), "text"
            has_formula = has_formula or tag[-1] == "f"
        if has_formula and saved in self._no_result:
            self._unsaved.append((sheet, row, column, self._formats.get(cell.get("s", "0"), GENERAL)))
        elif saved is None:
            return
        elif kind == "n":
            try:
                sheet.put_number(row, column, float(saved), self._formats.get(cell.get("s", "0"), GENERAL))
            except ValueError:  # Some programs do not mark text as text.
                sheet.put(row, column, saved)
        elif kind == "s":
            sheet.put(row, column, self._strings[int(saved)])
        elif kind == "e":
            sheet.put_error(row, column, saved)
        elif kind == "b":
            sheet.put(row, column, cell_text(is_on(saved)))
        else:
            sheet.put(row, column, decoded(saved) if kind == "str" else saved)

    def _calculate(self, sheets: list[Sheet]) -> None:
        """Gives values to the formulas that a program saved without any."""
        from planloop_workspace.workbooks.book import CellError
        from planloop_workspace.workbooks.calculation import calculate

        calculation = calculate(self._data, self._name)
        looks = {(sheet.title, row, column): look for sheet, row, column, look in self._unsaved}
        for sheet in sheets:
            for (row, column), value in calculation.values.get(sheet.title, {}).items():
                if isinstance(value, CellError):
                    sheet.put_error(row, column, value.code)
                elif isinstance(value, float):
                    sheet.put_number(row, column, value, looks.get((sheet.title, row, column), GENERAL))
                else:
                    sheet.put(row, column, cell_text(value))
            for at, reason in calculation.failures.get(sheet.title, {}).items():
                cause = f"has a formula with no saved value that cannot be calculated, since it {reason}"
                sheet.errors[at] = Fault("(formula with no saved value)", cause)


def _string(item: Element) -> str:
    """Without the phonetic guides that Japanese text may carry."""
    runs = (
        (item[0],)
        if len(item) == 1 and item[0].tag[-1] == "t"
        else item.xpath("*[local-name() = 't'] | *[local-name() = 'r']/*[local-name() = 't']")
    )
    return decoded("".join(run.text or "" for run in runs))

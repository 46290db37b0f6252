"""Keeps Excel's tables, and pivot tables, on their cells."""

from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.book import Book, Spot, Table
from planloop_workspace.workbooks.formulas import Name, parse_formula
from planloop_workspace.workbooks.moving.features import move_filters, relative_text
from planloop_workspace.workbooks.moving.references import Follower
from planloop_workspace.workbooks.package import Element, decoded, encoded, is_on, new_element, recount
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Sheet


def move_tables(follower: Follower) -> None:
    """Call it last, since structured references are followed by the tables as they were."""
    move, tables = follower.move, list(follower.book.tables.values())
    for table in tables:
        _follow_formulas(follower, table)
    for table in tables:
        if table.sheet is not follower.sheet:
            continue
        thing = f"the Excel table {table.name}"
        area = move.fixed(table.area, grows=True)
        if not area or area.size[0] <= table.header_rows + table.totals_rows:
            raise cannot_keep(thing, "would be left with no cells")
        if move.of_rows:
            ends = [(table.area.top, area.top)] * table.header_rows + [
                (table.area.bottom, area.bottom)
            ] * table.totals_rows
            if any(move.place(old, area.left) != (new, area.left) for old, new in ends):
                raise cannot_keep(thing, "would have its header or its row of totals among its data")
        else:
            _move_columns(follower, table, thing)
        move_filters(table.root, move)
        table.root.set("ref", str(area))
    for table in tables:
        table.refresh()


def _follow_formulas(follower: Follower, table: Table) -> None:
    move, is_here = follower.move, table.sheet is follower.sheet
    after = move.fixed(table.area, grows=True) if is_here else table.area
    for column, element in enumerate(table.root.iterfind("{*}tableColumns/{*}tableColumn"), table.area.left):
        place = move.place(table.area.top, column) if is_here and not move.of_rows else (0, column)
        if not (place and after):
            continue
        thing = f"the formula of column {decoded(element.get('name'))} in the Excel table {table.name}"
        cells = Area(table.area.top + table.header_rows, column, table.area.bottom - table.totals_rows, column)
        for formula in element.iterfind("{*}calculatedColumnFormula"):
            start = after.top + table.header_rows, place[1]
            formula.text = relative_text(follower, formula.text or "", table.sheet, [cells], start, thing)
        for formula in element.iterfind("{*}totalsRowFormula"):
            at = Spot(table.sheet, table.area.bottom, column)
            formula.text = str(follower.formula(parse_formula(formula.text or ""), at, thing))


def _move_columns(follower: Follower, table: Table, thing: str) -> None:
    names = follower.columns_of(table)
    if list(names.values()) == table.columns:
        return
    if table.root.get("tableType", "worksheet") != "worksheet" and not follower.move.is_still:
        raise cannot_keep(thing, "gets its columns from a query")
    if len({name.casefold() for name in names.values()}) < len(names):
        raise cannot_keep(thing, "would have two columns of one name")
    listing = table.root.find("{*}tableColumns")
    places = (follower.move.place(table.area.top, column) for column in range(table.area.left, table.area.right + 1))
    kept = {place[1]: element for place, element in zip(places, listing, strict=True) if place}
    if not set(kept) <= set(names):
        raise cannot_keep(thing, "would have its columns mixed with others")
    highest = max(int(element.get("id")) for element in listing)
    del listing[:]
    for number, (column, name) in enumerate(names.items(), highest + 1):
        listing.append(kept[column] if column in kept else new_element(listing, "tableColumn", id=str(number)))
        listing[-1].set("name", encoded(name).replace("\n", "_x000a_"))
    recount(listing)


def label_totals(book: Book, sheet: Sheet) -> None:
    """An Excel table repeats the text of its row of totals, and the two must agree."""
    for table in book.tables.values():
        columns = table.root.find("{*}tableColumns") if table.sheet is sheet and table.totals_rows else ()
        for column, element in enumerate(columns, table.area.left):
            cell = sheet.get(table.area.bottom, column)
            if cell and not cell.formula and isinstance(label := book.value(cell), str):
                element.set("totalsRowLabel", encoded(label))


def pivot_sources(book: Book, sheet: Sheet) -> list[tuple[str, Element, Area]]:
    """The pivot caches that read this sheet: each one's part, the element that names its source, and that source."""
    found = []
    for part in book.package.of_type("pivotCacheDefinition+xml"):
        for source in book.package.tree(part).iter("{*}worksheetSource", "{*}rangeSet"):
            if any(key.endswith("}id") for key in source.attrib):
                continue
            if source.get("name"):
                areas = book.areas(Name("", source.get("name")), Spot(sheet, 1, 1))
                found += [(part, source, area) for on, area in areas if on is sheet]
            elif source.get("ref") and decoded(source.get("sheet", "")).casefold() == sheet.name.casefold():
                found.append((part, source, Area.parse(source.get("ref"))))
    return found


def move_pivots(follower: Follower, renamed: set[int]) -> None:
    """`renamed` are columns, by the numbers that they had."""
    package, move = follower.book.package, follower.move
    for part, source, area in pivot_sources(follower.book, follower.sheet):
        gone = (move.deleted | renamed) if not move.of_rows and move.touches(area) else set()
        for pivot in package.of_type("pivotTable+xml"):
            if part in package.related(pivot, "pivotCacheDefinition"):
                _check_fields(package.tree(pivot), package.tree(part), {column - area.left for column in gone})
        if source.get("ref"):
            source.set("ref", str(move.fixed(area, grows=True) or area))
    for part in package.related(follower.sheet.part, "pivotTable"):
        location = package.tree(part).find("{*}location")
        area = Area.parse(location.get("ref"))
        moved = move.fixed(area)
        if not moved or moved.size != area.size or (move.touches(area) and not move.is_still):
            raise cannot_keep(f"the pivot table at {follower.sheet.name}!{area}", "would be split")
        location.set("ref", str(moved))


def _check_fields(pivot: Element, cache: Element, gone: set[int]) -> None:
    names = cache.findall("{*}cacheFields/{*}cacheField")
    for number, (field, name) in enumerate(zip(pivot.iterfind("{*}pivotFields/{*}pivotField"), names, strict=False)):
        if number in gone and (field.get("axis") or is_on(field.get("dataField"))):
            why = f"uses the column {name.get('name')}, which would be deleted or renamed"
            raise cannot_keep(f"the pivot table {pivot.get('name')}", why)

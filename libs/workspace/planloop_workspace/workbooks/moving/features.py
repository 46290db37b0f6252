"""Moves what a sheet lays over its cells: conditional formats, validations, links, filters and page breaks."""

from collections.abc import Iterator

from planloop_workspace.workbooks.areas import Area, Place
from planloop_workspace.workbooks.book import Spot
from planloop_workspace.workbooks.formulas import Range, parse_formula
from planloop_workspace.workbooks.moving.move import Move, Scattered
from planloop_workspace.workbooks.moving.references import Follower
from planloop_workspace.workbooks.package import Element, discard, is_on, recount, tag_of
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Sheet

_RULES = {
    "conditionalFormatting": "conditional format",
    "dataValidation": "validation",
    "sparkline": "sparkline",
    "ignoredError": "ignored error",
    "protectedRange": "editable range",
}


def move_rules(follower: Follower, sheet: Sheet) -> None:
    """Of any sheet, since a rule may read the one that changes."""
    for rule in list(sheet.root.iter(*(f"{{*}}{tag}" for tag in _RULES))):
        holder = rule.find("{*}sqref")
        written = rule.get("sqref") or ("" if holder is None else holder.text)
        areas = moved = [Area.parse(each) for each in written.split()]
        if not areas:
            continue
        if sheet is follower.sheet and tag_of(rule) == "sparkline":
            moved = [area for each in areas if (area := follower.move.area(each))]
        elif sheet is follower.sheet:
            moved = [piece for area in areas for piece in follower.move.pieces(area)]
        if not moved:
            _drop(rule)
            continue
        thing = f"the {_RULES[tag_of(rule)]} of {sheet.name}!{areas[0]}"
        for element in rule.iter("{*}formula", "{*}formula1", "{*}formula2", "{*}f"):
            if element.text and element.text.strip():
                element.text = relative_text(follower, element.text, sheet, areas, moved[0][:2], thing)
        for element in rule.iter("{*}cfvo"):
            if element.get("val"):
                element.set("val", follower.text(element.get("val"), sheet, thing))
        if moved != areas and holder is None:
            rule.set("sqref", " ".join(map(str, moved)))
        elif moved != areas:
            holder.text = " ".join(map(str, moved))


def relative_text(follower: Follower, text: str, sheet: Sheet, areas: list[Area], start: Place, thing: str) -> str:
    """Follows a formula that is written for the first cell of `areas` and holds for all. `start` will be first."""
    move, written, first = follower.move, parse_formula(text), areas[0][:2]
    old = new = first
    if sheet is follower.sheet:
        places = ((place, move.place(*place)) for area in areas for place in _along(move, area))
        old, new = next(((place, to) for place, to in places if to), (first, start))
    formula = written.copied(old[0] - first[0], old[1] - first[1])
    done = None
    if move.of_rows and sheet is follower.sheet and any(map(move.touches, areas)):
        # Such a rule is about each cell's own row, or the row above, whichever row that now is.
        old, new, formula = first, start, written
        done = follower.relaid(formula, old[0], new[0])
    followed = follower.formula(formula, Spot(sheet, *old), thing, done).copied(start[0] - new[0], start[1] - new[1])
    return text if followed == written else str(followed)


def _along(move: Move, area: Area) -> Iterator[Place]:
    return (area._replace(right=area.left) if move.of_rows else area._replace(bottom=area.top)).places()


def _drop(element: Element) -> None:
    """With the lists, and the extension, that it leaves empty."""
    parent = element.getparent()
    discard(element)
    if parent.getparent() is not None and (not len(parent) or tag_of(element) == "sparklines"):
        _drop(parent)
    elif parent.getparent() is not None:
        recount(parent)


def move_links(follower: Follower, sheet: Sheet) -> None:
    dropped = set()
    for link in sheet.root.findall("{*}hyperlinks/{*}hyperlink"):
        area = Area.parse(link.get("ref"))
        target = next((value for key, value in link.items() if key.endswith("}id")), None)
        if sheet is follower.sheet:
            try:
                moved = follower.move.area(area)
            except Scattered:
                raise cannot_keep(f"the link on {sheet.name}!{area}", "would be torn apart") from None
            if moved is None:
                dropped.add(target)
                _drop(link)
                continue
            link.set("ref", str(moved))
        if link.get("location") and not target:
            link.set("location", _destination(follower, link.get("location"), sheet))
    dropped -= {value for link in sheet.root.iterfind("{*}hyperlinks/{*}hyperlink") for value in link.values()}
    for relationship, _ in follower.book.package.links(sheet.part) if dropped else ():
        if relationship.get("Id") in dropped:
            discard(relationship)


def _destination(follower: Follower, location: str, sheet: Sheet) -> str:
    """A link to a deleted cell leads to the one in its place."""
    formula = parse_formula(location)
    reference = formula.references[0] if len(formula.references) == 1 else None
    if not isinstance(reference, Range) or follower.book.sheets_of(reference, sheet) != [follower.sheet]:
        return location
    area, move = reference.area, follower.move
    place = (move.place(*area[:2]) if area.is_cell else None) or move.corner(*area[:2])
    moved = (None if area.is_cell else move.fixed(area)) or Area(*place, *place)
    return location if moved == area else str(formula._replace(references=(reference.at(moved),)))


def move_filters(root: Element, move: Move) -> None:
    """Of a sheet or of an Excel table."""
    for state in list(root.iter("{*}sortState")):
        # It only remembers the last sort, which no longer describes the table.
        if move.touches(Area.parse(state.get("ref"))) or move.fixed(Area.parse(state.get("ref"))) != Area.parse(
            state.get("ref")
        ):
            discard(state)
    for element in list(root.iter("{*}autoFilter")):
        if not element.get("ref"):
            continue
        area = Area.parse(element.get("ref"))
        if not (moved := move.fixed(area, grows=True)):
            discard(element)
            continue
        element.set("ref", str(moved))
        kept = {}
        for condition in element.findall("{*}filterColumn"):
            discard(condition)
            place = move.place(area.top, area.left + int(condition.get("colId")))
            if place and moved.left <= place[1] <= moved.right:
                condition.set("colId", str(place[1] - moved.left))
                kept[place[1]] = condition
        element[:0] = [kept[column] for column in sorted(kept)]


def move_breaks(sheet: Sheet, move: Move) -> None:
    for listing in list(sheet.root.iter("{*}rowBreaks" if move.of_rows else "{*}colBreaks")):
        seen = {0}
        for page_break in list(listing):
            line = move.slot(int(page_break.get("id", 0)) + 1) - 1
            page_break.set("id", str(line))
            if line in seen:
                discard(page_break)
            seen.add(line)
        if "manualBreakCount" in listing.attrib:
            listing.set("manualBreakCount", str(sum(is_on(each.get("man")) for each in listing)))
        recount(listing)


def followed_names(follower: Follower) -> list[tuple[Element, str]]:
    """The names that change, each with its new text."""
    book, move, changed = follower.book, follower.move, []
    for (scope, name), entry in list(book.names.items()):
        formula = parse_formula(entry.text or "")
        if name.startswith("_xlnm.") or name.endswith(
            ("_filterdatabase", ".printarea", ".filterdata", ".rows", ".cols")
        ):
            # Print areas and filters belong to the page, whichever rows stand there.
            kept = [
                each.at(move.fixed(each.area, grows=True) or each.area)
                if isinstance(each, Range) and book.sheets_of(each, scope) == [follower.sheet]
                else each
                for each in formula.references
            ]
            followed = formula._replace(references=tuple(kept))
        else:
            # What a name leaves relative is counted from the cell that uses it, which takes care of itself.
            side = 0 if move.of_rows else 1
            relative = {
                n: each for n, each in enumerate(formula.references) if isinstance(each, Range) and not each.fixed[side]
            }
            followed = follower.formula(
                formula, Spot(scope or follower.sheet, 0, 0), f"the name {entry.get('name')}", relative
            )
        if followed != formula:
            changed.append((entry, str(followed)))
    return changed

"""The ranges that charts plot, and the copies of their values that charts keep."""

from collections.abc import Callable, Iterator

from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.book import Book, CellError, Scalar, Spot
from planloop_workspace.workbooks.formulas import parse_formula
from planloop_workspace.workbooks.package import Element, discard, encoded, new_element, tag_of
from planloop_workspace.workbooks.sheets import Sheet
from planloop_workspace.workbooks.values import number_text


def chart_formulas(book: Book) -> Iterator[tuple[Element, str]]:
    """Each with the words for its chart."""
    package = book.package
    homes = {
        chart: f"a chart on sheet {sheet.name}"
        for sheet in book.sheets.values()
        for drawing in package.related(sheet.part, "drawing")
        for _, chart in package.links(drawing)
    }
    for part in package.of_type("drawingml.chart+xml", "chartex+xml"):
        for formula in package.tree(part).iter("{*}f", "{*}sqref"):
            if formula.text:
                yield formula, homes.get(part, "a chart")


def refresh_charts(book: Book, has_changed: Callable[[Sheet, Area], bool], value: Callable[[Spot], Scalar]) -> None:
    anywhere = Spot(next(iter(book.sheets.values())), 1, 1)
    for formula, _ in chart_formulas(book):
        areas = [area for each in parse_formula(formula.text).references for area in book.areas(each, anywhere)]
        if not any(has_changed(*area) for area in areas):
            continue
        for cache in list(formula.itersiblings("{*}numCache", "{*}strCache", "{*}multiLvlStrCache", "{*}lvl")):
            if tag_of(cache) in ("numCache", "strCache") and all(1 in area.size for _, area in areas):
                cut = [(on, a._replace(bottom=min(a.bottom, max([a.top, *on.rows])))) for on, a in areas]
                _fill(cache, [value(Spot(sheet, *place)) for sheet, area in cut for place in area.places()])
            else:
                # A chart without a copy reads the cells.
                discard(cache)


def _fill(cache: Element, values: list[Scalar]) -> None:
    for old in cache.findall("{*}pt") + cache.findall("{*}ptCount"):
        discard(old)
    points = [new_element(cache, "ptCount", val=str(len(values)))]
    for index, value in enumerate(values):
        if isinstance(value, float) or (value is not None and tag_of(cache) == "strCache"):
            points.append(new_element(cache, "pt", idx=str(index)))
            points[-1].append(text := new_element(cache, "v"))
            shown = value.code if isinstance(value, CellError) else value
            text.text = number_text(shown) if isinstance(shown, float) else encoded(str(shown))
    start = len(cache.findall("{*}formatCode"))
    cache[start:start] = points

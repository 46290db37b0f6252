"""Draws a table as a chart."""

import asyncio
import io
import threading
import warnings
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from math import fsum, isnan, nan
from pathlib import PurePosixPath
from typing import Any, Literal

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.tools.tables.chart_fonts import fonts_for
from planloop_executor.tools.tables.save_table import save, table_of
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.editing.values import table_in, value_of
from planloop_workspace.tables.cells import csv_text

Kind = Literal["bar", "line", "pie", "scatter", "histogram"]
Series = dict[str, list[float]]
_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_BARS = 200
_MAX_LABELS = 24
_MAX_SERIES = 20
# Labels are users' text, and never a formula.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "planloop"}
_ONE_AT_A_TIME = threading.Lock()


@tool(
    effects="workspace",
    guide=Guide(
        title="Draw the chart {path}",
        summary="Draws a step's table of labels and figures as a chart.",
        listing="standing",
        writes=("path",),
        suffixes=_FORMATS,
        tables=("table",),
        advanced=("title",),
    ),
)
async def draw_chart(step: StepContext, path: str, table: str, kind: Kind = "bar", title: str = "") -> str:
    """Draws CSV text as a PNG, SVG, PDF or JPEG chart. Its first column holds the labels, the others the figures."""
    if (suffix := PurePosixPath(path).suffix.lower()) not in _FORMATS:
        raise PlanloopError("bad_path", f"a chart cannot be saved as {suffix!r}; end the path in {', '.join(_FORMATS)}")
    shown = await _shown_table(step, table)
    if kind == "scatter" and len(shown.rows) == 1:
        raise PlanloopError(
            "bad_table", "table: it has one row; first query the two columns of every row to be plotted"
        )
    picture, remarks = await asyncio.to_thread(draw, shown, kind, title, suffix[1:])
    save(step, path, picture)
    for remark in remarks:
        step.warn(remark)
    return f"Drew {path}"


async def _shown_table(step: StepContext, text: str) -> TypedTable:
    """A result that shows counts in place of its rows is drawn by those counts."""
    table = await table_of(step, text)
    with suppress(PlanloopError):
        shown = await asyncio.to_thread(table_in, text)
        if (
            shown.kinds[1:2] == ["number"]
            and shown.columns[0] in table.columns
            and shown.columns[1] not in table.columns
        ):
            return TypedTable(columns=shown.columns[:2], kinds=shown.kinds[:2], rows=[row[:2] for row in shown.rows])
    return table


def _series(table: TypedTable, kind: Kind, remarks: list[str]) -> tuple[int, list[str], Series]:
    """The place of the labels' column, the labels, and their figures. A second column of text splits those."""
    header, rows, numeric = table.columns, table.shown, _figures(table)
    if not numeric:
        raise PlanloopError("bad_table", "table: a chart needs at least one row, and a column of numbers")
    if len(header) == 1:
        remarks += ["The table has no column of labels, so the chart numbers its rows."] * (kind != "histogram")
        return 0, [str(number) for number in range(1, len(rows) + 1)], {header[0]: numeric[0]}
    texts = [place for place in range(len(header)) if place not in numeric]
    place = texts[0] if texts and len(numeric) == 1 else 0
    labels = [row[place] for row in rows]
    numeric.pop(place, None)
    splitting = [other for other in texts if other != place][: len(set(labels)) < len(labels)]
    drawn = [*numeric][-1:] if splitting or kind == "pie" or _is_spread(kind, labels) else [*numeric]
    if left_out := [header[other] for other in numeric if other not in drawn]:
        remarks.append(f"The chart does not show {', '.join(left_out)}.")
    if splitting and not _is_spread(kind, labels):
        return place, *_split(labels, [row[splitting[0]] for row in rows], numeric[drawn[0]], kind, remarks)
    repeated = {name for name, count in Counter(header).items() if count > 1}
    return place, labels, {header[p] + f" ({p + 1})" * (header[p] in repeated): numeric[p] for p in drawn}


def _figures(table: TypedTable) -> dict[int, list[float]]:
    """The columns of numbers, by their places. A query may have formatted its figures as text."""
    spelled = table_in(csv_text([[f"c{place}" for place in range(len(table.columns))], *table.rows]))
    figures = {}
    for place, (kind, as_text) in enumerate(zip(table.kinds, spelled.kinds, strict=True)):
        if table.rows and (kind == "number" or (kind, as_text) == ("text", "number")):
            cells = (value_of(row[place], "number") for row in table.rows)
            figures[place] = [float(cell) if isinstance(cell, int | Decimal) else nan for cell in cells]
    return figures


def _split(
    labels: list[str], names: list[str], figures: list[float], kind: Kind, remarks: list[str]
) -> tuple[list[str], Series]:
    """Rows with the same label and name are added up, except that a scatter chart shows each."""
    if len(set(names)) > _MAX_SERIES and kind != "pie":
        raise PlanloopError("bad_table", f"table: {len(set(names)):,} series are too many; group them first")
    if kind == "scatter":
        pairs = list(zip(names, figures, strict=True))
        return labels, {name: [y if its == name else nan for its, y in pairs] for name in dict.fromkeys(names)}
    found: dict[tuple[str, str], list[float]] = {}
    for label, name, figure in zip(labels, names, figures, strict=True):
        found.setdefault((label, name), []).extend([] if isnan(figure) else [figure])
    if repeated := next((key for key, each in found.items() if len(each) > 1), None):
        remarks.append(f"The chart adds up the rows that repeat a pair of labels, such as {', '.join(repeated)}.")
    sums = {key: fsum(each) for key, each in found.items() if each}
    if kind == "pie":
        return [", ".join(key) for key in sums], {"": list(sums.values())}
    labels = list(dict.fromkeys(labels))
    return labels, {name: [sums.get((label, name), nan) for label in labels] for name in dict.fromkeys(names)}


def _is_spread(kind: Kind, labels: list[str]) -> bool:
    """A histogram of few rows has been counted already."""
    return kind == "histogram" and len(labels) > _MAX_LABELS


def draw(table: TypedTable, kind: Kind, title: str, file_format: str) -> tuple[bytes, list[str]]:
    """The picture, and what a person should know of it."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    header = table.columns
    remarks: list[str] = []
    place, labels, series = _series(table, kind, remarks)
    if len(series) > _MAX_SERIES or (kind in ("bar", "pie") and len(labels) > _MAX_BARS):
        raise PlanloopError(
            "bad_table", f"table: {len(labels):,} rows are too many for a {kind} chart; group them first"
        )
    figure_name = header[-1].replace("_", " ")
    is_spread = kind == "histogram" and len(header) == 1
    title = title or (figure_name if len(header) == 1 else f"{figure_name} by {header[place].replace('_', ' ')}")
    with _ONE_AT_A_TIME, rc_context(_STYLE), warnings.catch_warnings():
        for start in ("Glyph ", "Matplotlib currently does not support"):
            warnings.filterwarnings("ignore", start)
        families, missing = fonts_for("".join([title, header[place], header[-1], *labels, *series]))
        # An SVG holds text, which its viewer draws with fonts of its own.
        if missing and file_format != "svg":
            remarks.append(
                f"The chart shows boxes for {missing[:20]}, since no font on this machine has them. "
                "Install one that does, such as Noto Sans, or save the chart as .svg."
            )
        with rc_context({"font.family": [*families, "sans-serif"]}):
            figure = Figure(figsize=(9, 5), layout="constrained")
            axes = figure.subplots()
            try:
                _plot(axes, kind, labels, series)
            except ValueError as error:
                raise PlanloopError("bad_table", f"table: it makes no {kind} chart ({error})") from None
            axes.set_title(title)
            if kind != "pie":
                along = header[place] if is_spread or header[1:] else "row"
                axes.set(xlabel=along, ylabel="count" if is_spread else header[-1])
                if len(series) > 1:
                    axes.legend()
            figure.savefig(data := io.BytesIO(), format=file_format, dpi=110)
    return data.getvalue(), remarks


def _plot(axes: Any, kind: Kind, labels: list[str], series: Series) -> None:
    places = range(len(labels))
    is_numbered = all(isinstance(value_of(label, "number"), int | Decimal) for label in labels)
    if kind == "pie":
        axes.pie([*series.values()][-1], labels=labels, autopct="%1.1f%%")
    elif _is_spread(kind, labels):
        axes.hist([*series.values()][-1], bins=20)
    elif kind == "scatter" and is_numbered:
        for name, figures in series.items():
            axes.scatter(list(map(float, labels)), figures, label=name, s=12)
    else:
        width = 0.8 / len(series)
        for number, (name, figures) in enumerate(series.items()):
            if kind in ("line", "scatter"):
                axes.plot(places, figures, "o" if kind == "scatter" else ".-", label=name)
            else:
                axes.bar([place - 0.4 + width * (number + 0.5) for place in places], figures, width, label=name)
        every = -(-len(labels) // _MAX_LABELS)
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, labels[::every])) > 70 else {}
        axes.set_xticks(places[::every], [label[:40] for label in labels[::every]], **slant)

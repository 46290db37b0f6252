"""Draws a table as a chart."""

import asyncio
import io
import re
import threading
from pathlib import PurePosixPath
from typing import Any, Literal

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.replies import NOT_IN_FILES
from planloop_executor.tools.save_table import rows_of, save, typed
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

Kind = Literal["bar", "line", "pie", "scatter", "histogram"]
Series = dict[str, list[float]]
_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_BARS = 200
_MAX_LABELS = 24
_MAX_SERIES = 20
# Labels are users' text, and never a formula.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "planloop"}
_ONE_AT_A_TIME = threading.Lock()


@tool(effects="workspace")
async def draw_chart(step: StepContext, path: str, table: str, kind: Kind = "bar", title: str = "") -> str:
    """Draws CSV text as a PNG, SVG, PDF or JPEG chart. Its first column holds the labels, the others the figures."""
    if table.startswith(NOT_IN_FILES):
        return table
    if (suffix := PurePosixPath(path).suffix.lower()) not in _FORMATS:
        raise PlanloopError("bad_path", f"a chart cannot be saved as {suffix!r}; end the path in {', '.join(_FORMATS)}")
    header, *rows = rows_of(table)
    save(step, path, await asyncio.to_thread(_draw, header, rows, kind, title, suffix[1:]))
    return f"Drew {path}"


def _series(header: list[str], rows: list[list[str]]) -> tuple[list[str], Series]:
    """The labels, and the figures for them. A second column of text splits the figures into series."""
    columns = dict(zip(header, zip(*typed(rows), strict=True), strict=False))
    numeric: Series = {
        name: [float(cell) if isinstance(cell, int | float) else float("nan") for cell in cells]
        for name, cells in columns.items()
        if not any(isinstance(cell, str) for cell in cells)
    }
    if not numeric:
        raise PlanloopError("bad_table", "table: a chart needs at least one row, and a column of numbers")
    if len(header) == 1:
        return [str(number) for number in range(1, len(rows) + 1)], numeric
    texts = [place for place, name in enumerate(header) if name not in numeric]
    place = texts[0] if texts and len(numeric) == 1 else 0
    labels = [row[place] for row in rows]
    numeric.pop(header[place], None)
    splitting = [other for other in texts if other != place]
    if not splitting or len(set(labels)) == len(labels):
        return labels, numeric
    figures = dict(zip(((row[place], row[splitting[0]]) for row in rows), [*numeric.values()][-1], strict=True))
    labels, names = (list(dict.fromkeys(key[side] for key in figures)) for side in (0, 1))
    return labels, {name: [figures.get((label, name), float("nan")) for label in labels] for name in names}


def _draw(header: list[str], rows: list[list[str]], kind: Kind, title: str, file_format: str) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    labels, series = _series(header, rows)
    if len(series) > _MAX_SERIES or (kind in ("bar", "pie") and len(labels) > _MAX_BARS):
        raise PlanloopError("bad_table", f"table: {len(rows):,} rows are too many for a {kind} chart; group them first")
    figure_name = header[-1].replace("_", " ")
    with _ONE_AT_A_TIME, rc_context(_STYLE):
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.subplots()
        try:
            _plot(axes, kind, labels, series)
        except ValueError as error:
            raise PlanloopError("bad_table", f"table: it makes no {kind} chart ({error})") from None
        is_spread = kind == "histogram" and len(header) == 1
        axes.set_title(title or (figure_name if is_spread else f"{figure_name} by {header[0].replace('_', ' ')}"))
        if kind != "pie":
            axes.set(xlabel=header[0], ylabel="count" if is_spread else header[-1])
            if len(series) > 1:
                axes.legend()
        figure.savefig(data := io.BytesIO(), format=file_format, dpi=110)
    return data.getvalue()


def _plot(axes: Any, kind: Kind, labels: list[str], series: Series) -> None:
    places = range(len(labels))
    is_numbered = all(re.fullmatch(r"-?\d+(?:\.\d+)?", label) for label in labels)
    if kind == "pie":
        axes.pie([*series.values()][-1], labels=labels, autopct="%1.1f%%")
    elif kind == "histogram" and len(labels) > _MAX_LABELS:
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

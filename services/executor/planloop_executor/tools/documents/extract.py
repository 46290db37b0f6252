"""The tools that extract fields: `extract` from one document, and `extract_table` from many."""

from dataclasses import asdict
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import listed
from planloop_contracts.schemas import violation
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_contracts.workings import REVIEW_COLUMN, CellSource, Workings
from planloop_executor.tools.documents.batches import LONGEST_SECONDS, judge_each
from planloop_executor.tools.documents.fields import Field, Type, parse_schema
from planloop_executor.tools.documents.finding import Cells, find_fields, with_kinds
from planloop_executor.tools.documents.items import Items, items_in, read_documents
from planloop_executor.tools.documents.source import Cell, Source
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.model import Document
from planloop_workspace.editing.values import value_of
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.model import ResultKind

_MAX_COLUMNS = 40
_MAX_QUOTATIONS = 200
_MAX_SOURCES = 600


@tool(
    effects="none",
    uses_model=True,
    uses_files=True,
    guide=Guide(title="Extract fields from {path}", listing="never", reads=("path",)),
)
async def extract(step: StepContext, path: str, schema: JsonValue) -> dict[str, JsonValue]:
    """Finds the fields of a schema in a document. A field that the document lacks is null."""
    record, json_schema = parse_schema(schema)
    ((name, document),) = (await read_documents(step, [step.files.find(path)])).items()
    cells = await find_fields(step, Source(document, step.settings), await with_kinds(step, record))
    values = {field: cell.value for field, cell in cells.items()}
    missing = [field for field in record.parts if values[field.name] in (None, [])]
    if needed := missing if len(missing) == len(values) else [field for field in missing if field.required]:
        raise PlanloopError("not_found", f"found no {', '.join(field.name for field in needed)} in {name}")
    if json_schema and (fault := violation(_without_nulls(values), json_schema)):
        raise PlanloopError("output_mismatch", f"what {name} holds does not satisfy the schema: {fault}")
    if review := _review(cells):
        step.warn(f"{name}: {review}.")
    step.cite(name)
    step.evidence += _evidence([name], cells)
    return values


@tool(
    effects="none",
    uses_model=True,
    uses_files=True,
    guide=Guide(
        title="Extract {columns} from each of {path}",
        summary="Reads the named fields from each document into a table, a row each.",
        listing="standing",
        needs=("texts",),
        extracts="columns",
        reads=("path",),
        tables=("path",),
        seconds=LONGEST_SECONDS,
        advanced=("types", "quotations"),
    ),
)
async def extract_table(
    step: StepContext,
    path: str | list[str],
    columns: list[str],
    types: dict[str, Type] | None = None,
    quotations: bool = False,
) -> str:
    """Reads the named fields from each document of a folder, glob or list, and gives a table with a row for each.

    Given a table, it reads them from the text of each row. `quotations` adds where each value stands.
    """
    names, types = list(dict.fromkeys(filter(None, map(str.strip, columns)))), types or {}
    if not 0 < len(names) <= _MAX_COLUMNS or types.keys() - names:
        raise PlanloopError("bad_arguments", f"columns: name 1 to {_MAX_COLUMNS} fields, and give types only for those")
    items = await items_in(step, path, lines=False)
    known = set(map(str.casefold, items.table.columns))
    fields = tuple(Field(n, types.get(n, "text"), is_typed=n in types) for n in names if n.casefold() not in known)
    record = await with_kinds(step, Field("", "record", parts=fields))
    rows = await _find_in_each(step, items, record)
    if not (used := sum(any(cell.value is not None for cell in row.values()) or not fields for row in rows)):
        return step.found_nothing(f"no {items.noun} holds {', '.join(names)}")
    added = [_column(field, [row[field.name] for row in rows]) for field in record.parts]
    for field in fields if quotations else ():
        added.append((f"{field.name} source", "text", [_source_of(row[field.name], items) for row in rows]))
    if any(reviews := list(map(_review, rows))):
        added.append((REVIEW_COLUMN, "text", reviews))
        _warn_of(step, items, reviews)
    step.table = items.with_columns(added)
    step.evidence.append(items.evidence(used))
    for index, row in enumerate(rows[: _MAX_QUOTATIONS // len(names)]):
        place = items.name(index) if items.are_rows else None
        step.evidence += _evidence(items.files[:1] if place else [items.files[index]], row, place)
    columns = step.table.columns[len(items.table.columns) :]
    step.workings = Workings(
        cells=_cell_sources(items, rows, dict(zip((f.name for f in fields), columns, strict=False)))
    )
    return csv_text([step.table.columns, *step.table.shown])


async def _find_in_each(step: StepContext, items: Items, record: Field) -> list[Cells]:
    async def judge(batch: list[str]) -> list[Any]:
        cells = await find_fields(step, Source(Document.model_validate_json(batch[0]), step.settings), record)
        return [{name: asdict(cell) for name, cell in cells.items()}]

    def cells_of(answer: Any) -> Cells:
        if isinstance(answer, PlanloopError):
            return {field.name: Cell(doubt="could not be read by the model") for field in record.parts}
        return {name: Cell(**cell) for name, cell in answer.items()}

    job = [asdict(record), step.settings.date_order, step.settings.decimal_mark]
    texts = [document.model_dump_json(exclude={"remarks"}) for document in items.documents]
    answers = await judge_each(step, job, texts, judge)
    if answers and all(isinstance(answer, PlanloopError) for answer in answers):
        raise answers[0]
    return list(map(cells_of, answers))


def _column(field: Field, cells: list[Cell]) -> tuple[str, ResultKind, list[str]]:
    """A column with a date that is kept as written is text."""
    texts = [cell_text(cell.value) for cell in cells]
    if field.kind == "date" and not any(isinstance(value_of(text, "date"), str) for text in texts):
        return field.name, "date", texts
    return field.name, "number" if field.kind == "number" else "text", texts


def _doubt(cell: Cell) -> str | None:
    return cell.doubt or ("not found" if cell.value in (None, []) else None)


def _cell_sources(items: Items, rows: list[Cells], columns: dict[str, str]) -> list[CellSource]:
    """`columns` has the heading of each field. Of many rows, those with a doubt are taken first."""
    taken = sorted(range(len(rows)), key=lambda index: not _review(rows[index]))[: _MAX_SOURCES // max(len(columns), 1)]
    return [
        CellSource(
            row=index,
            column=columns[name],
            file=None if items.are_rows else items.files[index],
            place=items.name(index) if items.are_rows else cell.place,
            quotation=cell.quotation,
            doubt=_doubt(cell),
        )
        for index in sorted(taken)
        for name, cell in rows[index].items()
    ]


def _review(cells: Cells) -> str:
    """What a person should look at, with the fields that share a doubt named together."""
    doubted: dict[str, list[str]] = {}
    for name, cell in cells.items():
        if doubt := _doubt(cell):
            doubted.setdefault(doubt, []).append(name)
    return "; ".join(f"{', '.join(names)} {doubt}" for doubt, names in doubted.items())


def _warn_of(step: StepContext, items: Items, reviews: list[str]) -> None:
    doubted = [f"{items.name(index)} ({review})" for index, review in enumerate(reviews) if review]
    step.warn(f'Check what is marked in the column "review": {listed(doubted)}.')


def _source_of(cell: Cell, items: Items) -> str:
    if not cell.quotation:
        return ""
    return f"{cell.place}: " * (not items.are_rows) + cell.quotation + f" ({cell.calculation})" * bool(cell.calculation)


def _evidence(files: list[str], cells: Cells, place: str | None = None) -> list[Evidence]:
    return [
        Evidence(files=files, place=place or cell.place, quotation=cell.quotation, query=cell.calculation)
        for cell in cells.values()
        if cell.quotation
    ]


def _without_nulls(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value

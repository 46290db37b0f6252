"""The tool `extract`."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import violation
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_text
from planloop_executor.tools.documents.fields import Field, parse_schema
from planloop_executor.tools.documents.source import Source
from planloop_executor.tools.texts.passages import split_passages
from planloop_runtime.inference.parse import json_in
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_MAX_PARTS = 6
_LONGEST_PART_CHARACTERS = 24_000
_TOKENS_FOR_A_FIELD, _TOKENS_FOR_A_LIST = 60, 1500
_MAX_CANDIDATES = 100
_NO_VALUE = ("", "null", "none", "n/a", "-")


@tool(
    effects="none",
    uses_model=True,
    uses_files=True,
    guide=Guide(title="Extract fields from {path}", listing="never", reads=("path",)),
)
async def extract(step: StepContext, path: str, schema: JsonValue) -> dict[str, JsonValue]:
    """Finds the fields of a schema in a document. A field that the document lacks is null."""
    record, json_schema = parse_schema(schema)
    name = step.files.find(path)
    source = Source(name, (await read_text(step, name)).text, step.settings)
    size = min(step.model.context_tokens, _LONGEST_PART_CHARACTERS)
    parts = await asyncio.to_thread(_parts, source.text, size, record)
    values: dict[str, JsonValue] = dict.fromkeys(field.name for field in record.parts)
    for part in parts[:_MAX_PARTS]:
        # A list may go on in any part.
        if wanted := tuple(field for field in record.parts if values[field.name] is None or field.kind == "list"):
            for key, value in (await _found_in(step, source, part, replace(record, parts=wanted))).items():
                earlier = values[key]
                values[key] = earlier + value if isinstance(earlier, list) and isinstance(value, list) else value
    missing = [field for field in record.parts if values[field.name] in (None, [])]
    if len(parts) > _MAX_PARTS and (missing or any(field.kind == "list" for field in record.parts)):
        step.warn(f"{name}: only the {_MAX_PARTS} likeliest of its {len(parts)} parts were read.")
    needed = missing if len(missing) == len(values) else [field for field in missing if field.required]
    if needed:
        raise PlanloopError("not_found", f"found no {_names(needed)} in {name}")
    if json_schema and (fault := violation(_without_nulls(values), json_schema)):
        raise PlanloopError("output_mismatch", f"what {name} holds does not satisfy the schema: {fault}")
    for warning in [*source.doubts, *[f"Found no {_names(missing)} in {name}."] * bool(missing)]:
        step.warn(warning)
    step.cite(name)
    return values


async def _found_in(step: StepContext, source: Source, text: str, record: Field) -> dict[str, JsonValue]:
    """A value that is not in the source is asked for once more; a date or a number, from among those that are."""
    given = await _ask(step, text, record, record.reply_schema(), "")
    values = {f.name: await asyncio.to_thread(_grounded, given.get(f.name), f, source) for f in record.parts}
    invented = tuple(f for f in record.parts if values[f.name] is None and not _is_blank(given.get(f.name)))
    if invented:
        again = replace(record, parts=invented)
        schema = again.reply_schema()
        for field in invented:
            if 0 < len(candidates := source.candidates(field.kind)) <= _MAX_CANDIDATES:
                schema["properties"][field.name] = {"enum": [*candidates, None]}
        refused = ", ".join(repr(given[field.name])[:80] for field in invented)
        given = await _ask(step, text, again, schema, f"The document does not hold {refused}. Copy, or give null.")
        values |= {f.name: await asyncio.to_thread(_grounded, given.get(f.name), f, source) for f in invented}
    return {name: value for name, value in values.items() if value is not None}


async def _ask(step: StepContext, text: str, record: Field, schema: dict[str, Any], remark: str) -> dict[str, Any]:
    prompt = load_prompt(__package__, "extract").fill(document=text, fields=record.describe(), remark=remark)
    tokens = sum(_TOKENS_FOR_A_LIST if field.parts else _TOKENS_FOR_A_FIELD for field in record.parts)
    reply = await step.model.ask(prompt, json_schema=schema, max_tokens=tokens + _TOKENS_FOR_A_FIELD, temperature=0)
    if reply.truncated:
        raise PlanloopError("bad_output", "the model's reply was cut off at its token limit")
    # Each value is checked against the source, so one of the wrong JSON type does no harm.
    given = json_in(reply.text, {"type": "object"})
    assert isinstance(given, dict)
    return given


def _grounded(given: Any, field: Field, source: Source) -> JsonValue:
    if field.kind == "list":
        items = (_grounded(item, field.parts[0], source) for item in (given if isinstance(given, list) else ()))
        return [item for item in items if item is not None]
    if _is_blank(given) or isinstance(given, list) or isinstance(given, dict) != (field.kind == "record"):
        return None
    if field.kind == "record":
        values = {part.name: _grounded(given.get(part.name), part, source) for part in field.parts}
        return values if any(value not in (None, []) for value in values.values()) else None
    return {"text": source.find_text, "number": source.find_number, "date": source.find_date}[field.kind](str(given))


def _is_blank(given: Any) -> bool:
    if isinstance(given, dict):
        return all(map(_is_blank, given.values()))
    return given == [] or str(given).strip().lower() in _NO_VALUE


def _parts(text: str, size: int, record: Field) -> list[str]:
    """Of a text too long to read whole: its start, its end, and those that have most of the fields' words, in order."""
    if len(text) <= size:
        return [text]
    parts = [""]
    for *_, passage in split_passages(text):
        if len(parts[-1]) + len(passage) > size:
            parts.append("")
        parts[-1] += f"{passage}\n"
    words = set(re.findall(r"[^\W_]{3,}", record.describe().lower()))
    scores = [sum(word in lowered for word in words) for lowered in map(str.lower, parts)]
    ranked = sorted(range(len(parts)), key=lambda place: (0 < place < len(parts) - 1, -scores[place]))
    return [parts[place] for place in (*sorted(ranked[:_MAX_PARTS]), *ranked[_MAX_PARTS:])]


def _without_nulls(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _names(fields: list[Field]) -> str:
    return ", ".join(field.name for field in fields)

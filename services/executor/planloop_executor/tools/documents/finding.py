"""Finds a record's fields in one document. The model points at each value, and code finds it in the source."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of
from planloop_contracts.words import spells
from planloop_executor.tools.documents.batches import judge_one
from planloop_executor.tools.documents.fields import OTHER_PARTY, Field, Type
from planloop_executor.tools.documents.items import part_size
from planloop_executor.tools.documents.second_opinions import SecondOpinions
from planloop_executor.tools.documents.source import Cell, Source
from planloop_executor.tools.documents.values import WORD
from planloop_executor.tools.texts.passages import split_passages
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.parse import json_in
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

Cells = dict[str, Cell]
_MAX_PARTS = 6
_TOKENS_FOR_A_FIELD, _TOKENS_FOR_A_LIST = 80, 1500
_MAX_CANDIDATES = 100
_NO_VALUE = ("", "null", "none", "n/a", "-")
_TYPE_WORDS: dict[str, Type] = {"text": "text", "amount": "number", "date": "date", "currency": "currency"}
"""Offered the word "number", a small model gives it for an invoice's number too."""
_HEADING = Field("kind of document", "text")
_WHEREABOUTS = (Field("town", "text", "of its issuer"), Field("country", "text", "that town's two-letter code"))


async def with_kinds(step: StepContext, record: Field) -> Field:
    """Asks the model what the untyped fields hold, and which texts name the document's issuer or recipient."""
    if not (unknown := tuple(field for field in record.parts if field.kind == "text")):
        return record
    described = replace(record, parts=unknown).describe()
    kinds = {f.name: {"enum": [*(["text"] if f.is_typed else _TYPE_WORDS), *OTHER_PARTY]} for f in unknown}
    prompt = load_prompt(__package__, "field_kinds").fill(fields=described)

    async def ask(this: Try) -> Any:
        tokens = _TOKENS_FOR_A_FIELD * len(kinds)
        return await this.model.ask_json(prompt, object_of(**kinds), max_tokens=tokens, **this.options)

    async def decide() -> Any:
        return (await ask_checked(step.model, ask)).value

    words = await judge_one(step, ["kinds", kinds], described, decide)
    said = {name: _TYPE_WORDS.get(word, word) for name, word in words.items()}
    return replace(record, parts=tuple(replace(field, kind=said.get(field.name, field.kind)) for field in record.parts))


async def find_fields(step: StepContext, source: Source, record: Field) -> Cells:
    """A cell for each field. One that the document lacks has no value."""
    parts = await asyncio.to_thread(_parts, source.text, part_size(step), record)
    cells = dict.fromkeys((field.name for field in record.parts), Cell())
    for part in parts[:_MAX_PARTS]:
        # A list may go on in any part.
        if wanted := tuple(field for field in record.parts if cells[field.name].value is None or field.kind == "list"):
            for name, cell in (await _Reading(step, source, part, wanted).cells()).items():
                if isinstance(earlier := cells[name].value, list) and isinstance(cell.value, list):
                    cell = replace(cells[name], value=earlier + cell.value, doubt=cells[name].doubt or cell.doubt)
                cells[name] = cell
    for field in record.parts if len(parts) > _MAX_PARTS else ():
        if cells[field.name].value is None or field.kind == "list":
            doubt = f"was looked for only in the {_MAX_PARTS} likeliest of the document's {len(parts)} parts"
            cells[field.name] = replace(cells[field.name], doubt=doubt)
    return cells


class _Reading:
    """The questions on one part of a document. Each prompt starts with that part, which a backend then reads once."""

    def __init__(self, step: StepContext, source: Source, text: str, fields: tuple[Field, ...]) -> None:
        self._step = step
        self._source = source
        self._text = text.strip()
        self._fields = fields
        self._given: dict[str, Any] = {}
        self._cells: Cells = {}
        self._unsound: list[Field] = []
        self._overlooked: set[Field] = set()
        self._opinions = SecondOpinions(step, source.text, self._text)
        # A model that must also name the heading and the other party keeps them apart, or shows that it cannot.
        kinds, names = {field.kind for field in fields}, {field.name for field in fields}
        others = [other for kind, other in OTHER_PARTY.items() if kind in kinds and other.kind not in kinds]
        contrasts = [_HEADING, *others] if kinds & OTHER_PARTY.keys() else []
        self._contrasts = [field for field in contrasts if field.name not in names]

    async def cells(self) -> Cells:
        cells = (await ask_checked(self._step.model, self._read, self._check, tries=2)).value
        # This earns no second try, at which a model would give up an amount that was right.
        return {each.name: await self._opinions.on_an_unnamed_amount(each, cells[each.name]) for each in self._fields}

    async def _read(self, this: Try) -> Cells:
        """A second try asks only for what was unsound, and for a date or a number among those that are there."""
        fields = self._unsound or [*self._contrasts[:1], *self._fields, *self._contrasts[1:]]
        schemas = {field.name: field.reply_schema() for field in fields}
        if _HEADING in fields:
            # After a first null, a small model gives null for all.
            schemas[_HEADING.name] = {"type": "string"}
        for field in self._unsound:
            candidates: list[str | None] = [*await asyncio.to_thread(self._source.candidates, field.kind)]
            lines = _lines_naming(field, self._text) if field in self._overlooked else []
            # Free to give null again, a small model does. What it picks from these lines is marked for review.
            beside = [each for each in candidates if each and any(each in line for line in lines)]
            if amounts := self._opinions.rival_amounts.get(field):
                self._overlooked.add(field)
                schemas[field.name] = {"enum": amounts}
            elif 0 < len(candidates) <= _MAX_CANDIDATES:
                is_there = await self._must_be_a_date_here(field)
                schemas[field.name] = {"enum": beside or [*candidates, *[None] * (not is_there)]}
        text = self._text
        # While it sees the name that it first gave, a small model gives it again.
        for field, name in self._opinions.other_parties.items():
            self._overlooked.add(field)
            text = text.replace(name, "...")
        self._given |= await self._ask(this, text, fields, schemas)
        for field in self._fields:
            cell = await self._cell(field, self._given.get(field.name))
            if field in self._overlooked and cell.value is not None:
                cell = replace(cell, doubt=cell.doubt or "was found only at a second look")
            self._cells[field.name] = cell
        cells = {field: _with_rate(field, self._with_confusion(field)) for field in self._fields}
        return {field.name: await self._opinions.on(field, cell) for field, cell in cells.items()}

    async def _check(self, cells: Cells) -> list[Finding]:
        findings = {}
        for field in self._fields:
            cell, given = cells[field.name], str(self._given.get(field.name))[:80]
            if cell.value is None and await self._must_be_a_date_here(field):
                self._overlooked.add(field)
                findings[field] = Finding(f"The document has a {field.name}. Look again.", field.name)
            elif cell.value is None and not _is_blank(self._given.get(field.name)):
                findings[field] = Finding(f"The document does not hold {given!r}. Copy, or give null.", field.name)
            elif cell.value is None and _lines_naming(field, self._text):
                self._overlooked.add(field)
                findings[field] = Finding(f"A line of the document names the {field.name}. Look again.", field.name)
            elif cell != self._cells[field.name]:
                seen = "" if field in self._opinions.other_parties else f": {given!r}"
                findings[field] = Finding(f"{field.name} {cell.doubt}{seen}. Look again.", field.name)
        self._unsound = list(findings)
        return list(findings.values())

    async def _must_be_a_date_here(self, field: Field) -> bool:
        """Whether it is the document's own date, and there are dates. A small model passes over one with no label."""
        has_dates = field.kind == "date" and bool(await asyncio.to_thread(self._source.candidates, "date"))
        return has_dates and await self._opinions.is_the_documents_date(field)

    def _with_confusion(self, field: Field) -> Cell:
        """Doubts a party's name that the model also gave for the heading, or for the other party."""
        cell = self._cells[field.name]
        if field.kind in OTHER_PARTY and cell.value:
            for other in (*self._contrasts, *self._fields):
                is_rival = other == _HEADING or other.kind == OTHER_PARTY[field.kind].kind
                if is_rival and _words(cell.value) == _words(self._given.get(other.name)):
                    return replace(
                        cell, doubt=f"may be the document's {'heading' if other == _HEADING else other.kind}"
                    )
        return cell

    async def _cell(self, field: Field, given: Any) -> Cell:
        source = self._source
        cell = await asyncio.to_thread(_grounded, given, field, source)
        if source.needs_country and source.country is None:
            source.country = await self._country()
            cell = await asyncio.to_thread(_grounded, given, field, source)
        return cell

    async def _country(self) -> str:
        """Empty unless the model names a town that the document holds."""
        try:
            said = await self._ask(
                Try(self._step.model), self._text, _WHEREABOUTS, {f.name: f.reply_schema() for f in _WHEREABOUTS}
            )
        except PlanloopError as error:
            if error.code != "bad_output":
                raise
            return ""
        town = await asyncio.to_thread(_grounded, said.get("town"), _WHEREABOUTS[0], self._source)
        return str(said.get("country")).upper() if town.value else ""

    async def _ask(self, this: Try, text: str, fields: Sequence[Field], schemas: dict[str, Any]) -> dict[str, Any]:
        described, remark = ", ".join(field.describe() for field in fields), " ".join(this.hints)
        prompt = load_prompt(__package__, "extract").fill(document=text, fields=described, remark=remark)
        tokens = sum(_TOKENS_FOR_A_LIST if field.parts else _TOKENS_FOR_A_FIELD for field in fields)
        options: dict[str, Any] = {"max_tokens": tokens + _TOKENS_FOR_A_FIELD, **this.options}
        reply = await this.model.ask(prompt, json_schema=object_of(**schemas), **options)
        if reply.truncated:
            raise PlanloopError("bad_output", "the model's reply was cut off at its token limit")
        # Each value is checked against the source, so one of the wrong JSON type does no harm.
        given = json_in(reply.text, {"type": "object"})
        assert isinstance(given, dict)
        return {name: value for name, value in given.items() if name in schemas}


def _grounded(given: Any, field: Field, source: Source) -> Cell:
    if field.kind == "list":
        items = [_grounded(item, field.parts[0], source) for item in (given if isinstance(given, list) else ())]
        return Cell([item.value for item in items if item.value is not None], doubt=_first_doubt(items))
    if _is_blank(given) or isinstance(given, list) or isinstance(given, dict) != (field.kind == "record"):
        return Cell()
    if field.kind == "record":
        cells = {part.name: _grounded(given.get(part.name), part, source) for part in field.parts}
        values = {name: cell.value for name, cell in cells.items()}
        is_empty = all(value in (None, []) for value in values.values())
        return Cell() if is_empty else Cell(values, doubt=_first_doubt(list(cells.values())))
    if field.kind == "number":
        return source.find_number(str(given), field.name) or Cell()
    find = {"date": source.find_date, "currency": source.find_currency}.get(field.kind, source.find_text)
    return find(str(given).strip()) or Cell()


def _with_rate(field: Field, cell: Cell) -> Cell:
    """Doubts a percentage that has another figure after it, as a tax's rate has its amount."""
    _, rate, rest = f" {cell.quotation}".replace(" %", "%").replace("(", " ").partition(f" {cell.value}%")
    if field.kind == "number" and rate and any(map(str.isdigit, rest)):
        return replace(cell, doubt=cell.doubt or "is a rate, and its line has an amount too")
    return cell


def _lines_naming(field: Field, text: str) -> list[str]:
    """Those with the name of this number or date, and a figure. A small model is quick to give null."""
    lines = text.splitlines() if field.kind in ("number", "date") else []
    return [line for line in lines if any(map(str.isdigit, line)) and spells(line, field.name)]


def _first_doubt(cells: list[Cell]) -> str | None:
    return next((cell.doubt for cell in cells if cell.doubt), None)


def _is_blank(given: Any) -> bool:
    if isinstance(given, dict):
        return all(map(_is_blank, given.values()))
    return given == [] or str(given).strip().lower() in _NO_VALUE


def _words(value: object) -> list[str]:
    return WORD.findall(str(value).casefold())


def _parts(text: str, size: int, record: Field) -> list[str]:
    """Of a text too long to read whole: its start, its end, and those that have most of the fields' words, in order."""
    if len(text) <= size:
        return [text] if text.strip() else []
    parts = [""]
    for *_, passage in split_passages(text):
        if len(parts[-1]) + len(passage) > size:
            parts.append("")
        parts[-1] += f"{passage}\n"
    words = set(_words(" ".join(f"{field.name} {field.about}" for field in record.parts).replace("_", " ")))
    scores = [sum(word in lowered for word in words) for lowered in map(str.casefold, parts)]
    ranked = sorted(range(len(parts)), key=lambda place: (0 < place < len(parts) - 1, -scores[place]))
    return [parts[place] for place in (*sorted(ranked[:_MAX_PARTS]), *ranked[_MAX_PARTS:])]

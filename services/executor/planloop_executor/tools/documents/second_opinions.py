"""Asks the model about a value's label alone. With the whole document before it, a small model overlooks labels."""

import asyncio
from dataclasses import replace
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of
from planloop_contracts.words import share_of, spells
from planloop_executor.tools.documents.batches import judge_one
from planloop_executor.tools.documents.fields import OTHER_PARTY, Field
from planloop_executor.tools.documents.rivals import Labelled, amounts_in, labels_of, rival_amounts, rivals_of
from planloop_executor.tools.documents.source import Cell
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_OPENING_CHARACTERS = 120
_ENTRY_TOKENS = 160
_MOST_LABELS = 4


class SecondOpinions:
    """On the values in one part of a document."""

    def __init__(self, step: StepContext, document: str, part: str) -> None:
        self.rival_amounts: dict[Field, list[str]] = {}
        """For a field whose amount has rivals: as they are written, with its own unless its label rules that out."""
        self.other_parties: dict[Field, str] = {}
        """For a field that was given the other party's name: that name."""
        self._step = step
        self._opening = " ".join(document[: 10 * _OPENING_CHARACTERS].split())[:_OPENING_CHARACTERS]
        self._text = part
        self._chosen: dict[Field, Labelled | None] = {}
        self._amounts: list[Labelled] | None = None

    async def on(self, field: Field, cell: Cell) -> Cell:
        """With a doubt, if the document may have a better value."""
        value = cell.value
        if field.kind in OTHER_PARTY and value:
            return await self._on_party(field, cell)
        if field.kind == "number" and isinstance(value, int | float) and not cell.calculation:
            rivals = rival_amounts(value, field.name, await self._labelled_amounts())
            self.rival_amounts[field] = await self._still_open(rivals, field, cell, value) if rivals else []
        elif field.kind in ("date", "text") and isinstance(value, str):
            rivals = await asyncio.to_thread(rivals_of, value, field.name, self._text, is_date=field.kind == "date")
        else:
            return cell
        return await self._among(rivals, field, cell, value) if rivals else cell

    async def on_an_unnamed_amount(self, field: Field, cell: Cell) -> Cell:
        """With a doubt, if its label means something else. For a field that is not there, a model takes any figure."""
        if field.kind != "number" or not isinstance(value := cell.value, int | float) or cell.doubt or cell.calculation:
            return cell
        labels = [each.label for each in await self._labelled_amounts() if each.has(value)]
        if not await self._are_of_other_things(labels, field):
            return cell
        return replace(cell, doubt=f'is labelled "{labels[0].rstrip(": ")}", so it may be something else')

    async def _labelled_amounts(self) -> list[Labelled]:
        if self._amounts is None:
            self._amounts = await asyncio.to_thread(amounts_in, self._text)
        return self._amounts

    async def is_the_documents_date(self, field: Field) -> bool:
        return await self._ask("which_date", ("own", "other"), field=field.name) == "own"

    async def _still_open(self, rivals: list[Labelled], field: Field, cell: Cell, value: float) -> list[str]:
        """The value is out if its label means something else, or it is one of a row of figures under the name."""
        own, others = ([each for each in rivals if each.has(value) == is_own] for is_own in (True, False))
        if own:
            is_out = await self._are_of_other_things([each.label for each in own], field)
        else:
            is_out = spells(cell.quotation or "", field.name)
        kept = [] if is_out else [own[0].written if own else str(value)]
        return list(dict.fromkeys([*(each.written for each in others), *kept]))

    async def _are_of_other_things(self, labels: list[str], field: Field) -> bool:
        if not labels or any(share_of(field.name, label) for label in labels):
            return False
        for label in labels[:_MOST_LABELS]:
            if await self._ask("same_amount", ("yes", "no"), label=label, field=field.name) != "no":
                return False
        return True

    async def _on_party(self, field: Field, cell: Cell) -> Cell:
        """Doubts a name that has the other party's label, and not its own."""
        labels = labels_of(str(cell.value), self._text)
        by_party = {await self._ask("which_party", (*OTHER_PARTY, "none"), label=each): each for each in labels}
        if (other := OTHER_PARTY[field.kind].kind) in by_party and field.kind not in by_party:
            self.other_parties[field] = str(cell.value)
            return replace(cell, doubt=f'is labelled "{by_party[other]}", so it may be the {other}')
        return cell

    async def _among(self, rivals: list[Labelled], field: Field, cell: Cell, value: str | float) -> Cell:
        """Doubts the value if the model takes one of the others for the field."""
        if field not in self._chosen:
            self._chosen[field] = await self._choose(field, rivals)
        if (chosen := self._chosen[field]) and chosen.has(value):
            return cell
        label = next((each.label for each in rivals if each.has(value) and each.label), "").rstrip(": ")
        if not chosen and spells(label, field.name):
            return cell
        doubt = f'is labelled "{label}"' if label else "has no label of its own"
        doubt += f', and may rather be "{chosen}"' if chosen else ", so it may be another"
        return replace(cell, doubt=" and ".join(filter(None, [doubt, cell.doubt])))

    async def _choose(self, field: Field, rivals: list[Labelled]) -> Labelled | None:
        entries = {str(each): each for each in rivals}
        prompt = load_prompt(__package__, "which_rival").fill(
            opening=self._opening, entries="\n".join(entries), field=field.describe()
        )
        # Among amounts, some are labelled as the field is.
        schema = object_of(entry={"enum": [*entries, *[None] * (field.kind != "number")]})
        try:
            said: Any = await self._step.model.ask_json(prompt, schema, max_tokens=_ENTRY_TOKENS)
        except PlanloopError as error:
            if error.code != "bad_output":
                raise
            return None
        return entries.get(said["entry"])

    async def _ask(self, name: str, choices: tuple[str, ...], **blanks: str) -> str | None:
        """Labels repeat from one document to the next, so the answer is kept."""
        prompt = load_prompt(__package__, name).fill(**blanks)
        question = prompt.messages[-1].content
        said: str | None = await judge_one(self._step, name, question, lambda: self._step.model.choose(prompt, choices))
        return said

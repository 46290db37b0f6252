"""The tool `label_rows`: one small judgement for each row or document, and the counts."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import counted, listed
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.tools.documents.batches import LONGEST_SECONDS, judge_each, judge_one
from planloop_executor.tools.documents.items import Items, items_in, part_size
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.criterion import criterion_of
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.cells import csv_text

OTHER = "other"
YES, NO = "yes", "no"
_MAX_LABELS, _MAX_PROPOSED = 100, 8
_LARGE_BATCH = 40
_SAMPLED_ITEMS, _SAMPLED_CHARACTERS = 200, 300
_ITEMS_FOR_A_LABEL = 3
_NAMED_ITEMS = 10
_BETWEEN_CELLS = " | "


@tool(
    effects="none",
    uses_model=True,
    uses_files=True,
    guide=Guide(
        title="Judge each of {path}: {question}",
        summary="Reads each row or document, labels it by meaning, and counts the labels.",
        listing="on_request",
        request="question",
        needs=("tables", "texts"),
        called_for_by=("remarks",),
        reads=("path",),
        tables=("path",),
        seconds=LONGEST_SECONDS,
        advanced=("labels", "column", "keep"),
    ),
)
async def label_rows(
    step: StepContext,
    path: str | list[str],
    question: str,
    labels: list[str] | None = None,
    column: str = "label",
    keep: list[str] | None = None,
) -> str:
    """Answers a question with one label for each row of a table, or each document, and gives the count of each label.

    The step's table is the rows with the new column, for a query or `save_table`. `keep` leaves in it only the rows
    with these labels. With no labels, it proposes them, or for a request that wants only some items, gives those.
    """
    given = _distinct(labels or [])
    if len(given) > _MAX_LABELS or not (question.strip() and column.strip()):
        raise PlanloopError("bad_arguments", f"give a question, a column's name, and at most {_MAX_LABELS} labels")
    if set(keep or ()) - set(given):
        raise PlanloopError("bad_arguments", "keep: each must be one of the labels")
    items = await items_in(step, path, lines=True)
    if not any(texts := _texts(step, items)):
        return step.found_nothing(f"there are no {items.noun}s to judge")
    if not given and (picking := await _picking_question(step, question)):
        return await _picked(step, items, picking, texts)
    choices = given or await _proposed(step, question, _wordiest_cells(texts) if items.are_rows else texts)
    # One label alone would be every item's.
    choices = _distinct([*choices, OTHER]) if len(given) < 2 else choices
    # Asked a whole request of each item, a small model mislabels most.
    found = await labels_of(step, question if given or not step.model.profile.terse else "", choices, texts)
    _account_for(step, items, texts, found)
    table = items.with_columns([(column.strip(), "text", found)])
    step.table = _only(table, [label in keep for label in found]) if keep else table
    counts = Counter(dict.fromkeys(given, 0))
    counts.update(found)
    if not given and counts[OTHER] > len(found) / 5:
        step.warn(f"{counts[OTHER]:,} of {len(found):,} were given none of the labels, so check those under other.")
    # Given bare counts, a small model may tell the second as the largest.
    rows = ([name or "(none)", count, round(100 * count / len(found))] for name, count in counts.most_common())
    return csv_text([[table.columns[-1], "count", "percent"], *rows])


async def _picking_question(step: StepContext, request: str) -> str:
    """Empty unless the request wants only some of the items."""

    async def ask() -> str:
        criterion = await criterion_of(request, step.model)
        return criterion.question if criterion else ""

    return str(await judge_one(step, "criterion", request, ask))


async def _picked(step: StepContext, items: Items, question: str, texts: list[str]) -> str:
    found = await labels_of(step, question, [YES, NO], texts)
    _account_for(step, items, texts, found)
    step.warn(remark_on(items.noun, question, [label for label, text in zip(found, texts, strict=True) if text]))
    if YES not in found:
        return step.found_nothing(f'the model said no to "{question}" for every {items.noun}')
    step.table = _only(items.table, [label == YES for label in found])
    count = f"{len(step.table.rows):,} of {counted(len(found), items.noun)}"
    header = [step.table.columns] * (len(step.table.columns) > 1)
    return f"{question} Yes for these {count}:\n{csv_text([*header, *step.table.shown])}"


def remark_on(noun: str, question: str, found: Iterable[str]) -> str:
    """For the person, where a result rests on the model's judgement. With no question, it was a choice of labels."""
    counts = ", ".join(f"{label or 'no answer'} {count:,}" for label, count in Counter(found).most_common())
    purpose = f'for "{question}"' if question else "to label it"
    return f"The model read each {noun} {purpose} ({counts or 'no rows'}), so check its judgement."


def _account_for(step: StepContext, items: Items, texts: list[str], found: list[str]) -> None:
    if failed := [items.name(index) for index, text in enumerate(texts) if text and not found[index]]:
        step.warn(f"The model could not label {listed(failed, _NAMED_ITEMS)}; run the task again to retry just those.")
    step.evidence.append(items.evidence(sum(map(bool, found))))


def _texts(step: StepContext, items: Items) -> list[str]:
    """Each item on one line, cut to what a prompt can show."""
    between, size = _BETWEEN_CELLS if items.are_rows else " ", part_size(step)
    texts = [between.join(filter(None, map(str.strip, each.text.splitlines()))) for each in items.documents]
    if cut := [items.name(index) for index, text in enumerate(texts) if len(text) > size]:
        step.warn(f"Only the first {size:,} characters were read of {listed(cut, _NAMED_ITEMS)}.")
    return [text[:size] for text in texts]


def _wordiest_cells(rows: list[str]) -> list[str]:
    """Shown a row's name or code, a small model proposes that as a label."""
    return [max(row.split(_BETWEEN_CELLS), key=lambda cell: len(cell.split())) for row in rows]


async def _proposed(step: StepContext, question: str, texts: list[str]) -> list[str]:
    """The sample is spread evenly, since a file may be sorted."""
    short = [text[:_SAMPLED_CHARACTERS] for text in dict.fromkeys(texts) if text]
    short = short[:: len(short) // _SAMPLED_ITEMS + 1]
    short = short[:: sum(map(estimate_tokens, short)) // step.model.profile.result_tokens + 1]
    # Given the room, a small model makes a label for each item.
    sample, most = _numbered(short), min(max(len(texts) // _ITEMS_FOR_A_LABEL, _ITEMS_FOR_A_LABEL), _MAX_PROPOSED)
    prompt = load_prompt(__package__, "propose_labels").fill(question=question, items=sample)
    label = {"type": "string", "minLength": 1, "maxLength": 40}
    schema = object_of(labels={"type": "array", "items": label, "minItems": 2, "maxItems": most})

    async def ask(this: Try) -> list[str]:
        reply: Any = await this.model.ask_json(prompt, schema, max_tokens=200, **this.options)
        # In the order of the items that suggested them, they would be copied out one after the other.
        return sorted(_distinct(reply["labels"]), key=str.casefold)

    async def check(labels: list[str]) -> list[Finding]:
        return [Finding("fewer than two labels differ")] * (len(labels) < 2)

    async def propose() -> list[str]:
        return (await ask_checked(step.model, ask, check)).value

    return list(await judge_one(step, ["labels", question], sample, propose))


async def labels_of(step: StepContext, question: str, labels: list[str], texts: list[str]) -> list[str]:
    """Each text's label. It is empty for an empty text, and where the model gave none."""
    longest, asked = max(len(label.encode()) for label in labels), question and f"\nQuestion: {question}"

    async def judge_alone(batch: list[str]) -> list[str]:
        prompt = load_prompt(__package__, "label_one").fill(question=asked, labels=", ".join(labels), item=batch[0])
        spellings = {label.casefold(): label for label in labels}
        pattern = "|".join(map(re.escape, labels))

        async def ask(this: Try) -> list[str]:
            reply = await this.model.ask(prompt, pattern=pattern, max_tokens=longest + 2, **this.options)
            said = reply.text.strip().casefold()
            if label := spellings.get(said) or spellings.get(said.strip(".\"'*")):
                return [label]
            raise PlanloopError("bad_output", "it is none of the labels")

        return (await ask_checked(step.model, ask, tries=2)).value

    async def judge(batch: list[str]) -> list[str]:
        prompt = load_prompt(__package__, "label").fill(
            question=question, labels=", ".join(labels), items=_numbered(batch)
        )
        keys = [str(number) for number in range(1, len(batch) + 1)]
        schema = object_of(**{key: {"enum": labels} for key in keys})
        tokens = (len(batch) + 1) * (10 + longest)

        async def ask(this: Try) -> Any:
            return await this.model.ask_json(prompt, schema, max_tokens=tokens, **this.options)

        reply = (await ask_checked(step.model, ask, tries=2)).value
        return [reply[key] for key in keys]

    # In a numbered list, a small model gives an item its neighbour's label.
    how, size = (judge_alone, 1) if step.model.profile.terse else (judge, _LARGE_BATCH)
    filled = list(filter(None, texts))
    answers = await judge_each(step, ["label", question, labels], filled, how, size)
    found = {text: label for text, label in zip(filled, answers, strict=True) if isinstance(label, str)}
    if answers and not found:
        raise answers[0]
    return [found.get(text, "") for text in texts]


def _only(table: TypedTable, kept: list[bool]) -> TypedTable:
    def some(rows: list[Any] | None) -> list[Any] | None:
        return rows and [row for row, is_kept in zip(rows, kept, strict=True) if is_kept]

    origin = table.origin and table.origin.model_copy(update={"places": some(table.origin.places)})
    return table.model_copy(update={"rows": some(table.rows), "spelled": some(table.spelled), "origin": origin})


def _distinct(labels: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for label in filter(None, map(str.strip, labels)):
        first.setdefault(label.casefold(), label)
    return list(first.values())


def _numbered(texts: list[str]) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))

"""The tool `label_rows`: one small judgement for each row or document, and the counts."""

from collections import Counter
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import listed
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.tools.documents.batches import LONGEST_SECONDS, judge_each, judge_one
from planloop_executor.tools.documents.items import Items, items_in, part_size
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.cells import csv_text

_OTHER = "other"
_MAX_LABELS, _MAX_PROPOSED = 100, 8
_SMALL_BATCH, _LARGE_BATCH = 8, 40
_SAMPLED_ITEMS, _SAMPLED_CHARACTERS = 200, 300
_ITEMS_FOR_A_LABEL = 3
_NAMED_ITEMS = 10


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

    With no labels, it proposes them from a sample, as a summary needs. The step's table is the rows with the new
    column, for a query or `save_table`. `keep` leaves in it only the rows with these labels.
    """
    given = _distinct(labels or [])
    if len(given) > _MAX_LABELS or not (question.strip() and column.strip()):
        raise PlanloopError("bad_arguments", f"give a question, a column's name, and at most {_MAX_LABELS} labels")
    if set(keep or ()) - set(given):
        raise PlanloopError("bad_arguments", "keep: each must be one of the labels")
    items = await items_in(step, path, lines=True)
    if not any(texts := _texts(step, items)):
        return step.found_nothing(f"there are no {items.noun}s to judge")
    question, *choices = [question, *given] if given else await _proposed(step, question, texts)
    # One label alone would be every item's.
    choices = _distinct([*choices, _OTHER]) if len(given) < 2 else choices
    found = await _labelled(step, question, choices, texts)
    if failed := [items.name(index) for index, text in enumerate(texts) if text and not found[index]]:
        step.warn(f"The model could not label {listed(failed, _NAMED_ITEMS)}; run the task again to retry just those.")
    table = items.with_columns([(column.strip(), "text", found)])
    step.table = _only(table, [label in keep for label in found]) if keep else table
    step.evidence.append(items.evidence(sum(map(bool, found))).model_copy(update={"notes": [f"Asked: {question}"]}))
    counts = Counter(dict.fromkeys(given, 0))
    counts.update(found)
    return csv_text([[table.columns[-1], "count"], *([name or "(none)", n] for name, n in counts.most_common())])


def _texts(step: StepContext, items: Items) -> list[str]:
    """Each item on one line, cut to what a prompt can show."""
    between, size = " | " if items.are_rows else " ", part_size(step)
    texts = [between.join(filter(None, map(str.strip, each.text.splitlines()))) for each in items.documents]
    if cut := [items.name(index) for index, text in enumerate(texts) if len(text) > size]:
        step.warn(f"Only the first {size:,} characters were read of {listed(cut, _NAMED_ITEMS)}.")
    return [text[:size] for text in texts]


async def _proposed(step: StepContext, question: str, texts: list[str]) -> list[str]:
    """The question for one item, and then the labels. Asked a whole goal of each item, a small model mislabels most.

    The sample is spread evenly, since a file may be sorted.
    """
    short = [text[:_SAMPLED_CHARACTERS] for text in dict.fromkeys(texts) if text]
    short = short[:: len(short) // _SAMPLED_ITEMS + 1]
    short = short[:: sum(map(estimate_tokens, short)) // step.model.profile.result_tokens + 1]
    # Given the room, a small model makes a label for each item.
    sample, most = _numbered(short), min(max(len(short) // _ITEMS_FOR_A_LABEL, _ITEMS_FOR_A_LABEL), _MAX_PROPOSED)
    prompt = load_prompt(__package__, "propose_labels").fill(question=question, items=sample)
    label = {"type": "string", "minLength": 1, "maxLength": 40}
    labels = {"type": "array", "items": label, "minItems": 2, "maxItems": most}
    schema = object_of(question={"type": "string", "minLength": 1, "maxLength": 300}, labels=labels)

    async def ask(this: Try) -> list[str]:
        reply: Any = await this.model.ask_json(prompt, schema, max_tokens=300, **this.options)
        # In the order of the items that suggested them, they would be copied out one after the other.
        return [reply["question"], *sorted(_distinct(reply["labels"]), key=str.casefold)]

    async def check(proposed: list[str]) -> list[Finding]:
        return [Finding("fewer than two labels differ")] * (len(proposed[1:]) < 2)

    async def propose() -> list[str]:
        return (await ask_checked(step.model, ask, check)).value

    return list(await judge_one(step, ["labels", question], sample, propose))


async def _labelled(step: StepContext, question: str, labels: list[str], texts: list[str]) -> list[str]:
    """Each text's label. It is empty for an empty text, and where the model gave none."""

    async def judge(batch: list[str]) -> list[str]:
        prompt = load_prompt(__package__, "label").fill(
            question=question, labels=", ".join(labels), items=_numbered(batch)
        )
        keys = [str(number) for number in range(1, len(batch) + 1)]
        schema = object_of(**{key: {"enum": labels} for key in keys})
        tokens = (len(batch) + 1) * (10 + max(len(label.encode()) for label in labels))

        async def ask(this: Try) -> Any:
            return await this.model.ask_json(prompt, schema, max_tokens=tokens, **this.options)

        reply = (await ask_checked(step.model, ask, tries=2)).value
        return [reply[key] for key in keys]

    filled, size = list(filter(None, texts)), _SMALL_BATCH if step.model.profile.terse else _LARGE_BATCH
    answers = await judge_each(step, ["label", question, labels], filled, judge, size)
    if not (found := {text: label for text, label in zip(filled, answers, strict=True) if isinstance(label, str)}):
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

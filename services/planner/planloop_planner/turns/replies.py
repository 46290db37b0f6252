"""The forms that the model's reply can take, and how a reply is read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_contracts.schemas import object_of
from planloop_contracts.task import Deliverable
from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import read_steps
from planloop_runtime.inference.client import Reply
from planloop_runtime.inference.parse import json_in

Schema = dict[str, Any]
Form = Literal["steps", "answer", "not_in_files", "question", "cannot", "tools", "more"]
"""Each is the key that a reply of that form has. `tools` asks to see more tools, and `more` for another turn."""
ENDINGS: tuple[Form, ...] = ("answer", "not_in_files", "question", "cannot")
KINDS = get_args(Deliverable.model_fields["kind"].annotation)
MOST_DELIVERABLES = 8
TEXT = {"type": "string", "minLength": 1}


@dataclass(frozen=True)
class Turn:
    form: Form
    text: str = ""
    steps: list[Step] = field(default_factory=list)
    wanted: list[Deliverable] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The doubts that it stands in spite of."""


def listing_of(kinds: Collection[str], fewest: int, most: int) -> Schema:
    items = {"anyOf": [object_of(**{kind: TEXT | {"maxLength": 120}}) for kind in kinds]}
    return {"type": "array", "items": items, "minItems": fewest, "maxItems": most}


WANTED = listing_of(KINDS, 1, MOST_DELIVERABLES)


def text_form(form: Form) -> Schema:
    return object_of(**{str(form): TEXT})


def read_turn(reply: Reply, forms: Collection[Form], job: PlanJob) -> Turn:
    """A server may ignore the schema, so this refuses what is of no allowed form."""
    if reply.truncated:
        raise PlanloopError("bad_output", "it was cut off at the token limit; write less")
    written = json_in(reply.text, {"type": "object"})
    assert isinstance(written, dict)
    form = next((each for each in get_args(Form) if written.get(each)), None)
    if form is None or form not in forms:
        allowed = ", ".join(each for each in get_args(Form) if each in forms)
        raise PlanloopError("bad_output", f"it must have one of the keys {allowed}")
    if form == "steps":
        return Turn(form, steps=read_steps(written["steps"], job), wanted=deliverables_in(written.get("wanted")))
    if not (text := text_of(written[form]).strip()):
        raise PlanloopError("bad_output", f"its {form} is blank")
    left = written.get("left") or []
    return Turn(form, text, left=[text_of(part) for part in (left if isinstance(left, list) else [left]) if part])


def deliverables_in(listed: JsonValue) -> list[Deliverable]:
    items = [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
    found = (Deliverable(kind=kind, what=text_of(item[kind])) for item in items for kind in KINDS if item.get(kind))
    return list(dict.fromkeys(found))

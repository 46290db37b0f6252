"""What an export may show of a task: the files that it used, and no text that may come from a protected file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pydantic import JsonValue

from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest, matching, workspace_path
from planloop_contracts.plan import Step
from planloop_contracts.references import texts_in
from planloop_contracts.storage import outputs_in

WITHHELD = "(withheld)"
_CODE = ("code", "command")
_HARMLESS = frozenset(
    {
        *("specversion", "id", "source", "type", "subject", "time", "datacontenttype", "traceparent", "cause"),
        *("created_at", "updated_at", "trace_id", "project", "parent", "child", "agent", "team", "conversation"),
        *("status", "kind", "reason", "code", "outcome", "about", "strategy", "risk", "on_error", "private"),
        *("task_id", "step_id", "call_id", "tool", "needs", "kept", "node", "path", "handover", "choose"),
        *("actor", "author", "by", "created_by", "approved_by", "approver"),
        *("role", "backend", "executor", "model", "prompt_version"),
    }
)
"""The fields that planloop fills with names and codes. Any other text is withheld, so a new field is too."""
_FREE_FORM = frozenset(
    {
        *("args", "inputs", "for_each", "items", "carried_items", "recorded", "schema", "output_schema"),
        *("sources", "change", "entries"),
    }
)
"""In these, even a harmless field's name may stand over a user's or a model's text."""


def files_used(facts: Sequence[e.Fact], snapshot: Manifest) -> set[str]:
    """Those that the goal came with, and those that a step which ran has named, cited or changed."""
    used: set[str] = set()
    steps: dict[str, Step] = {}
    values: list[JsonValue] = []
    ran: list[Step] = []
    for event in (fact.data for fact in facts):
        for output in outputs_in(event):
            used.update(output.changes, output.read, (source.path for source in output.sources))
        if type(event) is e.TaskCreated:
            used.update(event.origin.given)
            values.append(event.request.inputs)
        elif type(event) is e.PlanEvent:
            steps |= {step.id: step for step in event.plan.all_steps}
        elif type(event) is e.ToolCalled:
            steps[event.step_id] = event.step
        elif type(event) is e.StepExpanded:
            values.append(event.items)
        elif type(event) is e.StepEvent and (step := steps.pop(event.step_id.partition("[")[0], None)):
            ran.append(step)
    for step in ran:
        used.update(_named_by(step, snapshot, values))
    return used


def was_given_protected(facts: Iterable[e.Fact]) -> bool:
    for event in (fact.data for fact in facts):
        if type(event) is e.ProtectedRead or (type(event) is e.TaskCreated and event.origin.stays_local):
            return True
        if type(event) is e.ApprovalGranted and any(each.kind == "protected" for each in event.request.concerns):
            return True
    return False


def without_text(value: JsonValue, name: str = "") -> JsonValue:
    """The same document, with its names, codes, times and numbers alone."""
    if name in _FREE_FORM:
        return type(value)() if isinstance(value, dict | list) else None
    if isinstance(value, dict):
        # A step's report has an `output` of planloop's own making. Any other is a value.
        is_report = value.keys() >= {"step_id", "output", "seconds"} and name == "data"
        return {
            key: None if key == "output" and not is_report else without_text(inner, key) for key, inner in value.items()
        }
    if isinstance(value, list):
        return [without_text(inner, name) for inner in value]
    return WITHHELD if isinstance(value, str) and value and name not in _HARMLESS else value


def _named_by(step: Step, snapshot: Manifest, values: list[JsonValue]) -> Iterator[str]:
    """`values` are the task's inputs and items, any of which a reference may stand for."""
    for given in texts_in(step.args.get("path")):
        for path in texts_in(values) if "{{" in given else [given]:
            with suppress(PlanloopError):
                is_file = (path := workspace_path(path)) in snapshot
                yield from [path] if is_file else () if "{{" in given else matching(path, snapshot)
    if code := "\n".join(texts_in([step.args.get(name) for name in _CODE])):
        yield from (path for path in texts_in(values) if "{{" in code and path in snapshot)
        yield from (path for path in snapshot if path in code and re.search(rf"(?<!\w){re.escape(path)}(?!\w)", code))

"""The model's steps, made into steps that a plan can hold: unique ids, and braces that mean what they say."""

from collections.abc import Callable, Collection
from itertools import count

from pydantic import JsonValue

from planloop_contracts.plan import MERGE, Step, parse_plan
from planloop_contracts.references import INPUTS, SECRETS, Reference, escape, parse
from planloop_runtime.inference.parse import json_in

GOAL = "goal"
"""The model writes `{{goal}}` and so need not copy the goal out."""
ANY_ENGINE = "any"


def read_steps(reply: str, goal: str) -> list[Step]:
    """The reply is held to the plan's own rules and not to the schema, since they name a fault by step and field."""
    written = parse_plan(json_in(reply, {"type": "object"})).all_steps
    reserved = {GOAL, INPUTS, MERGE, SECRETS}
    renamed: dict[str, str] = {}
    steps: list[Step] = []
    for step in written:

        def resolve(reference: Reference, step: Step = step) -> str:
            if reference.root in renamed and reference.root not in (GOAL, INPUTS, SECRETS):
                return str(Reference(renamed[reference.root], reference.fields))
            is_quoted = str(reference).replace(" ", "") in goal.replace(" ", "")
            return escape(str(reference)) if is_quoted and reference.root not in (INPUTS, SECRETS) else str(reference)

        args = rewrite(step, resolve).args
        if isinstance(question := args.get("question"), str):
            args["question"] = _without_blanks(question, {*reserved, *renamed.values(), *(s.id for s in written)})
        if isinstance(paths := args.get("path"), list) and step.tool == "query_table":
            paths = [path for number, path in enumerate(paths) if path not in paths[:number]]
            args["path"] = paths[0] if len(paths) == 1 else paths
        renamed[step.id] = fresh_id(step.id, reserved | {earlier.id for earlier in steps})
        engine = None if step.engine == ANY_ENGINE else step.engine
        needs = [renamed.get(need, need) for need in step.needs]
        steps.append(step.model_copy(update={"id": renamed[step.id], "args": args, "needs": needs, "engine": engine}))
    return steps


def _without_blanks(question: str, roots: Collection[str]) -> str:
    """In a question, a model puts braces round a column or a value as well. Only the word is meant."""
    return "".join(
        escape(part) if isinstance(part, str) else str(part) if part.root in roots else str(part).strip("{ }")
        for part in parse(question)
    )


def rewrite(step: Step, replace: Callable[[Reference], str]) -> Step:
    """The step with each reference in its arguments replaced by a piece of template."""

    def visit(value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [visit(inner) for inner in value]
        if isinstance(value, dict):
            return {key: visit(inner) for key, inner in value.items()}
        if isinstance(value, str):
            return "".join(escape(part) if isinstance(part, str) else replace(part) for part in parse(value))
        return value

    return step.model_copy(update={"args": {name: visit(value) for name, value in step.args.items()}})


def substitute(step: Step, root: str, template: str) -> Step:
    return rewrite(step, lambda reference: template if reference.root == root else str(reference))


def with_args(step: Step, **args: JsonValue) -> Step:
    return step.model_copy(update={"args": step.args | args})


def result_of(step_id: str) -> str:
    return str(Reference(step_id))


def fresh_id(wanted: str, taken: Collection[str]) -> str:
    numbered = (f"{wanted[:60]}{number}" for number in count(2))
    return wanted if wanted not in taken else next(name for name in numbered if name not in taken)

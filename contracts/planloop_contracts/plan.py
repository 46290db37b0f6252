"""The plan, as people and the planner write it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from planloop_contracts.base import ID_PATTERN, Authored, Id, PlanloopError, describe_invalid, matching
from planloop_contracts.inputs import Input
from planloop_contracts.references import (
    INPUTS,
    ITEM,
    RUN,
    SECRETS,
    Reference,
    references_in,
    roots_in,
    text_of,
    with_inputs,
)
from planloop_contracts.schemas import Intake, Shallow, UserSchema

MERGE = "merge"
OnError = Literal["replan", "continue", "stop"]
Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_ENGINE = re.compile(rf"(?:(?P<backend>{ID_PATTERN})(?:/(?P<model>[^@]+))?)?(?:@(?P<node>{ID_PATTERN}))?")
_ENGINE_FORM = "it takes BACKEND, BACKEND/MODEL or @NODE, as in ollama/qwen3:4b"
EngineName = Annotated[str, matching(f"^{_ENGINE.pattern}$", _ENGINE_FORM, min_length=1)]


@dataclass(frozen=True)
class Engine:
    """`backend`, `backend/model` or either with `@node`. What is left out is free."""

    backend: str | None = None
    model: str | None = None
    node: str | None = None

    @staticmethod
    @lru_cache(maxsize=256)
    def named(name: str | None) -> "Engine":
        match = _ENGINE.fullmatch(name or "")
        return Engine(**match.groupdict()) if match else Engine()


class Check(Authored):
    """What must hold of a result. With several parts, all must."""

    model_config = ConfigDict(coerce_numbers_to_str=True, serialize_by_alias=True, validate_by_name=True)

    contains: str | None = None
    json_schema: UserSchema | None = Field(None, alias="schema")
    file: str | None = None
    command: str | None = None
    digest: str | None = None
    """The start of the result's SHA-256. A recipe sets it where later steps were written from this very result."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("a check needs one of contains, schema, file, command or digest")
        return self


# Validating it would make every command import jsonschema.
NOT_BLANK = Check.model_construct(json_schema={"type": "string", "pattern": r"\S"})


class Asked(Authored):
    """The call to a model that a recipe's step stands in for. A repair makes it again."""

    tool: str
    args: Annotated[dict[str, JsonValue], Shallow] = {}


class Step(Authored):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    tool: str | None = None
    args: Annotated[dict[str, JsonValue], Shallow] = {}
    objective: str | None = None
    agent: Id | None = None
    tools: list[str] | None = None
    title: str | None = None
    needs: Annotated[list[Id], OneOrMore] = []
    priority: Priority = 0
    engine: EngineName | None = None
    folders: Annotated[list[Id], OneOrMore] = []
    timeout: PositiveFloat | None = None
    retries: int = Field(0, ge=0, le=100)
    check: Check | None = None
    for_each: Annotated[str | list[JsonValue] | None, Field(union_mode="left_to_right"), Shallow] = None
    allow_empty: bool = False
    """A glob that matches no file gives it nothing to do, and is no failure."""
    on_error: OnError | None = None
    confirm: bool = False
    expected_seconds: NonNegativeFloat | None = None
    asked: Asked | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.tool is None) == (self.objective is None):
            raise ValueError("tool: a step needs either a tool or an objective")
        if self.tool is None and self.args:
            raise ValueError("args: only a step with a tool has them")
        if self.tool is None and self.folders:
            raise ValueError("folders: only a step with a tool has them; name the folder in the objective, as @NAME")
        if self.objective is None and self.tools is not None:
            raise ValueError("tools: only a step with an objective has them")
        if self.objective is None and self.agent is not None:
            raise ValueError("agent: only a step with an objective has one")
        return self

    @property
    def action(self) -> tuple[object, ...]:
        """What it does, apart from its name and how it is scheduled."""
        return self.tool, self.args, self.objective, self.agent, self.for_each

    def references(self) -> Iterator[tuple[str, Reference]]:
        """Each reference, with the field that holds it."""
        fields = [(f"args.{name}", value) for name, value in self.args.items()]
        for field, value in (*fields, ("objective", self.objective), ("for_each", self.for_each)):
            for reference in references_in(value) if value else ():
                yield field, reference

    def steps_read(self) -> list[str]:
        provided = (INPUTS, SECRETS) if self.for_each is None else (INPUTS, SECRETS, ITEM)
        named = dict.fromkeys(roots_in([*self.args.values(), self.objective, self.for_each]))
        return [root for root in named if root not in provided and not root.startswith(RUN)]


class Plan(Authored):
    goal: str | None = None
    """For a recipe: the job that it does, with its default inputs."""
    rules: list[str] = []
    """For a recipe: the house rules that its steps were written to follow."""
    inputs: dict[Id, Input] = {}
    steps: list[Step] = Field(min_length=1, validation_alias=AliasChoices("steps", "subtasks"))
    merge: Annotated[Step | None, BeforeValidator(lambda s: {"id": MERGE} | s if isinstance(s, dict) else s)] = None

    @property
    def all_steps(self) -> list[Step]:
        """The last one makes the answer."""
        return [*self.steps, self.merge] if self.merge else self.steps

    def dependencies(self) -> dict[str, list[str]]:
        needs = {step.id: list(dict.fromkeys([*step.needs, *step.steps_read()])) for step in self.steps}
        return needs | ({MERGE: list(needs)} if self.merge else {})

    def input_names(self) -> list[str]:
        references = (reference for step in self.all_steps for _, reference in step.references())
        used = (ref.fields[0] for ref in references if ref.root == INPUTS and ref.fields)
        return list(dict.fromkeys([*self.inputs, *used]))

    @property
    def defaults(self) -> dict[str, JsonValue]:
        return {name: each.typed(name, each.default) for name, each in self.inputs.items() if each.default is not None}

    def typed_inputs(self, given: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """What a run gets: the defaults, and the given values in their declared types."""
        if not self.inputs:
            return dict(given)
        # A misspelled name would leave the default in force.
        if unknown := sorted(given.keys() - set(names := self.input_names())):
            raise PlanloopError("bad_input", f"the plan has no input {unknown[0]} (it has: {', '.join(names)})")
        typed = {name: self.inputs.get(name, Input()).typed(f"the input {name}", v) for name, v in given.items()}
        return self.defaults | typed

    def with_inputs(self, inputs: Mapping[str, JsonValue]) -> "Plan":
        """The plan with these values, where its steps hold them, turned into inputs."""
        texts = {name: text for name, value in inputs.items() if (text := text_of(value))}
        written = self.as_written()
        for step in (*written["steps"], written.get(MERGE, {})):
            step.update({field: with_inputs(step[field], texts) for field in ("args", "objective") if field in step})
            if asked := step.get("asked"):
                asked["args"] = with_inputs(asked.get("args", {}), texts)
        plan = parse_plan(written)
        if unused := sorted(inputs.keys() - set(plan.input_names())):
            raise PlanloopError("bad_input", f"the plan does not hold the value given for the input {unused[0]}")
        return plan

    def as_written(self) -> dict[str, Any]:
        """The plan as a person would write it, without the defaults."""
        written = self.model_dump(mode="json", exclude_defaults=True)
        written.get(MERGE, {}).pop("id", None)
        return written


def in_running_order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Each step after those that it needs, or a CycleError. Most plans are written in such an order."""
    earlier: set[str] = set()
    for step_id, needed in needs.items():
        if not earlier.issuperset(needed):
            return list(TopologicalSorter(needs).static_order())
        earlier.add(step_id)
    return list(needs)


def parse_plan(document: object) -> Plan:
    """Reads a plan's shape, and names a fault by its step and field."""
    if isinstance(document, Plan):
        return document
    if not isinstance(document, dict):
        raise PlanloopError("invalid_plan", "a plan is a mapping with a list under `steps`")
    try:
        return Plan.model_validate(document, context=Intake())
    except ValidationError as error:

        def by_step(place: re.Match[str]) -> str:
            step = document[place[1]][int(place[2])]
            named = isinstance(step, dict) and isinstance(step.get("id"), str | int)
            return f"step {step['id'] if named else f'number {int(place[2]) + 1}'}: "

        message = re.sub(r"(?:^|(?<=; ))(steps|subtasks)\.(\d+)(?:\.|: )", by_step, describe_invalid(error))
        raise PlanloopError("invalid_plan", re.sub(r"(?:^|(?<=; ))merge(?:\.|: )", "step merge: ", message)) from None

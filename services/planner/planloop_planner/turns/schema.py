"""The JSON Schema of a turn. What it rules out, a small model cannot get wrong."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, get_args

from pydantic import JsonValue

from planloop_contracts.aids import Aid
from planloop_contracts.schemas import object_of
from planloop_contracts.task import Deliverable
from planloop_contracts.tools import ToolSpec
from planloop_planner.turns.replies import KINDS, MOST_DELIVERABLES, TEXT, Form, Schema, listing_of, text_form
from planloop_planner.turns.steps import GOAL, acts, result_of
from planloop_workspace.documents.formats import takes_text

Wants = Literal["more", "a change", "an answer"] | tuple[Deliverable, ...]
"""What a checklist is held to: more than one thing to tell, just one change or answer, or an earlier try's list."""
_REFERENCE = {"type": "string", "pattern": r"^\{\{[A-Za-z0-9_.-]+\}\}$"}
_MOST_STEPS_BEFORE_A_WRITE = 4


@dataclass(frozen=True)
class StepsSchema:
    """The lists of steps that a turn may hold."""

    tools: Sequence[ToolSpec]
    first: Sequence[ToolSpec]
    """Those that a list may begin with."""
    engines: Sequence[str]
    sizes: range
    then: Sequence[Sequence[ToolSpec]] = ()
    """If given, those of each later step, and then there are no more."""
    definitions: Schema = field(default_factory=dict)

    def any(self) -> Schema:
        if self.then:
            places = [self._one_of(f"step-{place}", tools) for place, tools in enumerate([self.first, *self.then])]
            return {"type": "array", "prefixItems": places, "minItems": len(places), "maxItems": len(places)}
        items = self._one_of("step", self.tools)
        steps = {"type": "array", "items": items, "minItems": self.sizes[0], "maxItems": self.sizes[-1]}
        is_narrowed = self.first != self.tools
        return steps | ({"prefixItems": [self._one_of("first", self.first)]} if is_narrowed else {})

    def that_write(self) -> Schema:
        """Those with a step that has effects. Free to stop, a small model does so after its first query."""
        if self.then:
            return self.any()
        writers = [tool for tool in self.tools if acts(tool)]
        readers = [tool for tool in self.tools if tool not in writers]
        ways = []
        for before in range(min(_MOST_STEPS_BEFORE_A_WRITE + 1, self.sizes[-1]) if self.sizes[-1] > 1 else 0):
            (name, _), *later = [*[("reader", readers)] * before, ("writer", writers)]
            kinds = [(f"first-{name}", [tool for tool in self.first if acts(tool) == (name == "writer")]), *later]
            if all(tools for _, tools in kinds):
                prefix = [self._one_of(*kind) for kind in kinds]
                ways.append(self.any() | {"prefixItems": prefix, "minItems": max(len(prefix), self.sizes[0])})
        return {"anyOf": ways} if ways else self.any()

    def that_make(self, path: str) -> Schema:
        """One step that saves the file, perhaps after one that reads. Free to, a small model starts all over."""
        makers = [tool for tool in self.tools if len(tool.guide.makes) == 1 and tool.guide.can_make(path)]
        makers = [tool for tool in makers if tool.guide.suffixes or takes_text(path)]
        if not makers or not PurePosixPath(path).suffix or "*" in path:
            return self.that_write()
        last = self._one_of("maker", [with_fixed(tool, min(tool.guide.makes), path) for tool in makers])
        readers = [tool for tool in self.tools if tool.effects == "none"]
        ways = [[last], *([[self._one_of("before", readers), last]] if readers and self.sizes[-1] > 1 else [])]
        return {
            "anyOf": [{"type": "array", "prefixItems": way, "minItems": len(way), "maxItems": len(way)} for way in ways]
        }

    def for_one_thing(self, kind: str, tools: Sequence[ToolSpec]) -> Schema:
        """A tool that takes a request gets the whole goal, and then no other step has anything to do."""
        # To begin an answer by making a file would only be refused.
        tools = [tool for tool in tools if kind != "tell" or not tool.guide.makes] or tools
        whole = [with_fixed(tool, name, result_of(GOAL)) for tool in tools if (name := tool.guide.request)]
        others = [tool for tool in tools if not tool.guide.request or self.sizes[0] > 1]
        alone = {"type": "array", "items": {"anyOf": [*map(self._step, whole)]}, "minItems": 1, "maxItems": 1}
        ways = [alone] if whole and self.sizes[0] == 1 else []
        ways += [self.any() | {"prefixItems": [self._one_of(f"to-{kind}", others)]}] if others else []
        return {"anyOf": ways}

    def for_several_answers(self) -> Schema:
        """A lone step gets the whole goal. Free to reword it, a small model asks just the first thing."""
        if self.sizes[0] > 1 or self.sizes[-1] < 2:
            return self.any()
        return {"anyOf": [self.for_one_thing("tell", self.first), self.any() | {"minItems": 2}]}

    def _one_of(self, name: str, tools: Sequence[ToolSpec]) -> Schema:
        if name not in self.definitions:
            self.definitions[name] = {"anyOf": [self._step(tool) for tool in tools]}
        return {"$ref": f"#/$defs/{name}"}

    def _step(self, tool: ToolSpec) -> Schema:
        return _step_schema(tool, self.engines, self.definitions)


def turn_schema(
    forms: Collection[Form],
    steps: StepsSchema,
    aids: Collection[Aid],
    wants: Wants | None = None,
    owed: str | None = None,
) -> Schema:
    """`owed` is a file that the steps must make."""
    choices: list[Schema] = []
    if "steps" in forms and "checklist" in aids:
        choices += _with_checklist(steps, "whole_goal" in aids, wants)
    elif "steps" in forms:
        choices.append(object_of(steps=steps.that_make(owed) if owed else steps.any()))
    if "answer" in forms:
        choices.append(object_of(["answer"], answer=TEXT, left={"type": "array", "items": TEXT}))
    choices += [text_form(form) for form in get_args(Form) if form in forms and form not in ("steps", "answer")]
    return {"type": "object", "anyOf": choices} | ({"$defs": steps.definitions} if steps.definitions else {})


def _with_checklist(steps: StepsSchema, hands_goal_on: bool, wants: Wants | None) -> list[Schema]:
    if isinstance(wants, tuple):
        only_tells = all(each.kind == "tell" for each in wants)
        listed = {"const": [{each.kind: each.what} for each in wants]}
        return [object_of(wanted=listed, steps=steps.any() if only_tells else steps.that_write())]
    if wants == "an answer":
        return [object_of(wanted=listing_of(("tell",), 1, 1), steps=steps.for_one_thing("tell", steps.first))]
    fewest = 1 + hands_goal_on
    several = {"anyOf": [listing_of(("make",), 1, 1), listing_of(KINDS, fewest, MOST_DELIVERABLES)]}
    choices = [
        object_of(
            wanted=listing_of(("tell",), fewest, MOST_DELIVERABLES),
            steps=steps.for_several_answers() if hands_goal_on else steps.any(),
        ),
        object_of(wanted=several, steps=steps.that_write()),
    ]
    if hands_goal_on:
        choices = [] if wants == "a change" else choices
        # A tool that only answers can do nothing with a request for a change.
        changers = [tool for tool in steps.first if tool.effects != "none" or not tool.uses_model] or steps.first
        for kind, fitting in [("tell", steps.first)] * (not wants) + [("change", changers)]:
            choices.append(object_of(wanted=listing_of((kind,), 1, 1), steps=steps.for_one_thing(kind, fitting)))
    return choices


def with_fixed(tool: ToolSpec, name: str, value: JsonValue) -> ToolSpec:
    required = list(dict.fromkeys([*tool.parameters.get("required", []), name]))
    changes = {"properties": tool.arguments | {name: {"const": value}}, "required": required}
    return tool.model_copy(update={"parameters": tool.parameters | changes})


def _step_schema(tool: ToolSpec, engines: Sequence[str], definitions: Schema) -> Schema:
    own = json.loads(json.dumps(tool.parameters).replace('"#/$defs/', f'"#/$defs/{tool.name}-'))
    definitions |= {f"{tool.name}-{name}": schema for name, schema in own.get("$defs", {}).items()}
    arguments = {name: _or_reference(schema) for name, schema in own.get("properties", {}).items()}
    fields: dict[str, Schema] = {
        "id": {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,23}$"},
        "tool": {"enum": [tool.name]},
        "args": object_of(own.get("required", []), **arguments),
    }
    optional = {"title": TEXT} if tool.sandboxed else {}
    pin = {"engine": {"enum": list(engines)}} if engines and tool.uses_model else {}
    return object_of(fields, **fields, **optional, **pin)


def _or_reference(schema: Schema) -> Schema:
    """Titles and descriptions go: the prompt has them."""
    if not isinstance(schema, dict):
        return schema
    bare = {key: value for key, value in schema.items() if key not in ("title", "description", "default")}
    is_free_text = bare.get("type") == "string" and not {"enum", "pattern", "format"} & bare.keys()
    holds_one = str(bare.get("pattern")).startswith(r"^\{\{")
    return bare if is_free_text or holds_one or "const" in bare else {"anyOf": [bare, _REFERENCE]}

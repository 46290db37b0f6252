"""The part of a turn's prompt that depends only on the kinds of file in the workspace, so that a backend can cache it.

Each further kind adds its tools and examples at the end. A text saved beside a table then costs just that addition.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from planloop_contracts.inference import ChatMessage
from planloop_planner.turns.steps import compact
from planloop_planner.turns.tools import KINDS, Offer
from planloop_runtime.inference.profiles import Profile
from planloop_runtime.prompts import PromptTemplate
from planloop_runtime.signatures import signature

TOOL, DID, GOAL_LINE = "Tool ", "Did ", "Goal: "
_LAST = len(KINDS)
_CHECKLIST = (
    'Before the first steps, list all that the goal asks for under "wanted": {"tell":WHAT} for something to say or do, '
    '{"make":PATH} for a new file, {"change":PATH} for a file or folder to change.'
)


class Example(NamedTuple):
    layer: int
    question: str
    reply: str
    acts: bool
    """Its reply has steps."""

    @property
    def goal(self) -> str:
        return self.question.partition(GOAL_LINE)[2].partition("\n")[0]


def prefix_of(
    template: PromptTemplate, conditions: Collection[str], offer: Offer, profile: Profile
) -> list[ChatMessage]:
    """The system message and the examples. `conditions` are those that examples may name as their `when`."""
    examples = list(fitting_examples(template, conditions, offer, profile)) if profile.has("examples") else []
    examples.sort(key=lambda example: example.layer)
    # A tool that no example could introduce stays in the system message.
    last = examples[-1].layer if examples else 0
    waiting = {tool.name: tool for tool in offer.standing if 0 < offer.layers[tool.name] <= last}
    told = [template.prefix[0].content, _CHECKLIST * profile.has("checklist"), "Tools:"]
    told += [signature(tool, profile.terse) for tool in offer.standing if tool.name not in waiting]
    if offer.has_more:
        told.append(f'To see more tools, reply {{"tools":WHAT_FOR}}. {", ".join(offer.on_request)}'.strip())
    messages = [ChatMessage(role="system", content="\n".join(filter(None, told)))]
    for example in examples:
        due = [waiting.pop(name) for name in list(waiting) if offer.layers[name] <= example.layer]
        lines = ["More tools, from now on:", *(signature(tool, profile.terse) for tool in due), ""] if due else []
        messages.append(ChatMessage(role="user", content="\n".join([*lines, example.question])))
        messages.append(ChatMessage(role="assistant", content=example.reply))
    return messages


def fitting_examples(
    template: PromptTemplate, conditions: Collection[str], offer: Offer, profile: Profile
) -> Iterator[Example]:
    """The examples that use only tools on offer. One with tools of its own fits where there are ranked tools."""
    standing = {tool.name for tool in offer.standing}
    messages = [("", message) for message in template.prefix[1:]]
    messages += [(when, message) for when, message in template.occasional if when in conditions]
    for (when, question), (_, answer) in zip(messages[::2], messages[1::2], strict=True):
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            reply = json.loads(answer.content)
            done = [line.split()[1] for line in question.content.splitlines() if line.startswith(DID)]
            used = {*done, *(step["tool"] for step in reply.get("steps", []))}
            if all(offer.ranked and f"{TOOL}{name}(" in question.content for name in used - standing):
                layers = [offer.layers.get(name, _LAST) for name in used]
                layers.append(next((place for place, kind in enumerate(KINDS) if kind == when), _LAST * bool(when)))
                shown = {key: value for key, value in reply.items() if key != "wanted" or profile.has("checklist")}
                yield Example(max(layers), question.content, compact(shown), "steps" in reply)

"""A plan's steps and a task's outcome in plain words, for the person who approves or follows it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from string import Formatter

from pydantic import JsonValue

from planloop_contracts.phrases import shortened
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import INPUTS, ITEM, RUN, SECRETS, Reference, fill, text_of
from planloop_contracts.task import TaskOutcome

_PARTS_NAMED = 5
SHORTFALLS: dict[str | None, str] = {
    "partial": "done in part",
    "not_in_files": "not in the files",
    "question": "has a question",
}
"""What is shown in place of `completed`."""


def in_words(code: str) -> str:
    """A status or an error's code, as it reads in a sentence."""
    return "waiting for approval" if code in ("pending_approval", "waiting_approval") else code.replace("_", " ")


def shortfall(outcome: TaskOutcome | None, left: Sequence[str]) -> str:
    """How a task fell short of its goal, or an empty string."""
    said = [f"{SHORTFALLS[outcome].capitalize()}."] if outcome in SHORTFALLS else []
    more = [f"and {len(left) - _PARTS_NAMED} more"] if len(left) > _PARTS_NAMED else []
    parts = "; ".join([*(part.rstrip(".") for part in left[:_PARTS_NAMED]), *more])
    return " ".join([*said, f"Not done: {parts}."] if left else said)


class Wording:
    def __init__(self, plan: Plan, titles: Mapping[str, str] | None = None) -> None:
        """`titles` holds each tool's `Guide.title`."""
        self._titles = titles or {}
        self._numbers = {step.id: number for number, step in enumerate(plan.all_steps, 1)}

    def title_of(self, step: Step) -> str | None:
        """The step's own, or its tool's with the arguments in place."""
        if step.title or step.objective or (template := self._titles.get(step.tool or "")) is None:
            return step.title or (step.objective and shortened(self.text(step.objective)))
        values = {name: shortened(text) for name, text in self.texts_of(step).items()}
        lists = {name: value for name, value in step.args.items() if isinstance(value, list)}
        values |= {name: shortened(", ".join(map(self.text, value))) for name, value in lists.items()}
        return "".join(
            text + (values.get(name, "the folder") if name else "") for text, name, *_ in Formatter().parse(template)
        )

    def name_of(self, step: Step, item: JsonValue = None) -> str:
        name = self.title_of(step) or f"step {step.id}"
        return name if item is None else f"{name}, for {shortened(text_of(item))}"

    def texts_of(self, step: Step) -> dict[str, str]:
        return {name: self.text(value) for name, value in step.args.items()}

    def arguments_of(self, step: Step) -> dict[str, JsonValue]:
        """In full, less those that its tool's title already shows in full."""
        template = "" if step.title else self._titles.get(step.tool or "", "")
        texts = self.texts_of(step).items()
        left = [name for name, text in texts if f"{{{name}}}" not in template or shortened(text) != text]
        return {name: "\n".join(self._outline(step.args[name])) for name in left}

    def _outline(self, value: JsonValue, path: str = "") -> Iterator[str]:
        """A line for each value of an object, after the keys that lead to it."""
        if not (isinstance(value, dict) and value):
            text = self.text(value)
            # Else a text's second line could pass for another key.
            yield f"{path}: {text if text.isprintable() else json.dumps(text)}" if path else text
            return
        for key, inner in value.items():
            yield from self._outline(
                inner, f"{path} > " * bool(path) + (key if key.isidentifier() else json.dumps(key))
            )

    def text(self, value: JsonValue) -> str:
        return text_of(fill(value, self._described))

    def _described(self, reference: Reference) -> str:
        root, fields = reference.root, ".".join(reference.fields)
        if root in (INPUTS, SECRETS):
            return f"[the {root.removesuffix('s')} {fields}]" if fields else f"[the {root}]"
        if root.startswith(RUN):
            return f"[the run's {root.removeprefix(RUN).replace('_', ' ')}]"
        whole = "each item" if root == ITEM else f"the result of step {self._numbers.get(root, root)}"
        return f"[{fields} in {whole}]" if fields else f"[{whole}]"

"""Advice and worked examples for a domain."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from planloop_contracts.base import Authored, PlanloopError, describe_invalid
from planloop_contracts.plan import OneOrMore
from planloop_contracts.words import plain_words
from planloop_reasoning.working import check_working

GENERAL = "general"
_MAX_EXAMPLES = 4
_Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value),
]


class Example(Authored):
    question: _Text
    steps: Annotated[list[_Text], OneOrMore, Field(min_length=1)]
    answer: _Text

    @property
    def working(self) -> str:
        return "\n".join([*self.steps, f"Answer: {self.answer}"])

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if slips := check_working(self.working, self.question).slips:
            raise ValueError(str(slips[0]))
        return self


class Template(Authored):
    when: Annotated[list[_Text], OneOrMore] = []
    """Words or phrases that mark a question as of this domain."""
    advice: str = ""
    examples: list[Example] = []

    def __add__(self, other: "Template") -> "Template":
        advice = f"{self.advice.strip()}\n{other.advice.strip()}".strip()
        return Template(when=self.when + other.when, advice=advice, examples=self.examples + other.examples)

    def examples_for(self, question: str) -> tuple[tuple[str, str], ...]:
        """Those that share most words with it, in their own order so that prompts often share a prefix."""
        words = _words(question)
        nearest = sorted(self.examples, key=lambda example: -len(words & _words(example.question)))[:_MAX_EXAMPLES]
        return tuple((example.question, example.working) for example in self.examples if example in nearest)


def parse_template(document: object, source: str) -> Template:
    if not isinstance(document, dict) or not (document.get("advice") or document.get("examples")):
        raise PlanloopError("bad_template", f"{source}: a template needs `advice`, `examples` or both")
    try:
        return Template.model_validate({name: value for name, value in document.items() if value is not None})
    except ValidationError as error:
        raise PlanloopError("bad_template", f"{source}: {describe_invalid(error)}") from None


def choose_template(templates: Mapping[str, Template], question: str, name: str | None = None) -> Template:
    """The named one, or else the one whose `when` phrases the question has most of. `general` goes with either."""

    def matches(candidate: str) -> int:
        return sum(_spaced(phrase) in _spaced(question) for phrase in templates[candidate].when)

    if name is None:
        name = max(filter(matches, templates), key=matches, default=GENERAL)
    elif name not in templates:
        raise PlanloopError("bad_arguments", f"there is no template {name!r} (there are: {', '.join(templates)})")
    general = templates.get(GENERAL, Template())
    return general if name == GENERAL else general + templates[name]


def _words(text: str) -> set[str]:
    return {word for word in plain_words(text) if len(word) > 2 and word.isalpha()}


def _spaced(text: str) -> str:
    return f" {' '.join(plain_words(text))} "

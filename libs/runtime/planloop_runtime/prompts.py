"""Prompts live in TOML files beside the code that uses them. A promoted version takes a file's place."""

import logging
import tomllib
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from string import Template

from pydantic import ValidationError

from planloop_contracts.base import Authored, PlanloopError, describe_invalid
from planloop_contracts.files import digest_of
from planloop_contracts.inference import ChatMessage

log = logging.getLogger(__name__)
revisions: ContextVar[Mapping[str, str]] = ContextVar("revisions")
"""The content of each version that the running job uses in place of a packaged one, by name."""


@dataclass(frozen=True)
class Prompt:
    version: str
    messages: list[ChatMessage]


@dataclass(frozen=True)
class PromptTemplate:
    """`system` and the `[[examples]]` (each with `user` and `assistant`) are the stable prefix; `user` has $blanks.

    An example with `when` is shown only where the caller says that this holds, and after the others, so that all such
    prompts begin alike.
    """

    version: str
    prefix: list[ChatMessage]
    user: Template
    occasional: tuple[tuple[str, ChatMessage], ...] = ()

    def when(self, conditions: Collection[str]) -> "PromptTemplate":
        more = [message for condition, message in self.occasional if condition in conditions]
        return PromptTemplate(self.version, [*self.prefix, *more], self.user)

    def fill(self, **blanks: object) -> Prompt:
        question = self.user.substitute(blanks).strip().encode(errors="replace").decode()
        return Prompt(self.version, [*self.prefix, ChatMessage(role="user", content=question)])


class _Example(Authored):
    user: str
    assistant: str
    when: str = ""

    @property
    def messages(self) -> list[ChatMessage]:
        return [
            ChatMessage(role="user", content=self.user.strip()),
            ChatMessage(role="assistant", content=self.assistant.strip()),
        ]


class _PromptFile(Authored):
    system: str
    user: str
    examples: list[_Example] = []


def load_prompt(package: str, name: str) -> PromptTemplate:
    """Reads `prompts/NAME.toml` in that package, or the version that is in force for the running job."""
    packaged = _packaged(package, name)
    if (revised := revisions.get({}).get(f"prompt/{name}")) is not None:
        try:
            return revise_prompt(name, packaged, revised)
        except PlanloopError as error:
            log.warning("the promoted prompt %s does not fit this planloop, and is passed over: %s", name, error)
    return _parse(name, packaged)


def revise_prompt(name: str, packaged: str, revised: str) -> PromptTemplate:
    """Code fills the blanks, so a new version must have the same ones."""
    template = _parse(name, revised)
    blanks = sorted(_parse(name, packaged).user.get_identifiers())
    if not template.user.is_valid() or sorted(template.user.get_identifiers()) != blanks:
        wanted = ", ".join(f"${blank}" for blank in blanks)
        raise PlanloopError("bad_input", f"user: it must have just the blanks {wanted}; write any other $ as $$")
    return template


@cache
def _packaged(package: str, name: str) -> str:
    return (files(package) / "prompts" / f"{name}.toml").read_text(encoding="utf-8")


@lru_cache(maxsize=256)
def _parse(name: str, source: str) -> PromptTemplate:
    try:
        document = _PromptFile.model_validate(tomllib.loads(source))
    except tomllib.TOMLDecodeError as error:
        raise PlanloopError("bad_input", f"a prompt is TOML, and this is not: {error}") from None
    except ValidationError as error:
        raise PlanloopError("bad_input", describe_invalid(error)) from None
    prefix = [ChatMessage(role="system", content=document.system.strip())]
    turns = [(example.when, message) for example in document.examples for message in example.messages]
    prefix += [message for condition, message in turns if not condition]
    version = f"{name}@{digest_of(source.encode())[:8]}"
    return PromptTemplate(version, prefix, Template(document.user), tuple(turn for turn in turns if turn[0]))

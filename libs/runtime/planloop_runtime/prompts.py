"""Prompts live in TOML files beside the code that uses them."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template

from planloop_contracts.files import digest_of
from planloop_contracts.inference import ChatMessage


@dataclass(frozen=True)
class Prompt:
    version: str
    messages: list[ChatMessage]


@dataclass(frozen=True)
class PromptTemplate:
    """`system` and the `[[examples]]` (each with `user` and `assistant`) are the stable prefix; `user` has $blanks."""

    version: str
    prefix: list[ChatMessage]
    user: Template

    def fill(self, **blanks: object) -> Prompt:
        question = self.user.substitute(blanks).strip().encode(errors="replace").decode()
        return Prompt(self.version, [*self.prefix, ChatMessage(role="user", content=question)])


@cache
def load_prompt(package: str, name: str) -> PromptTemplate:
    """Reads `prompts/NAME.toml` in that package."""
    source = (files(package) / "prompts" / f"{name}.toml").read_bytes()
    document = tomllib.loads(source.decode())
    prefix = [ChatMessage(role="system", content=document["system"].strip())]
    for example in document.get("examples", []):
        prefix.append(ChatMessage(role="user", content=example["user"].strip()))
        prefix.append(ChatMessage(role="assistant", content=example["assistant"].strip()))
    return PromptTemplate(f"{name}@{digest_of(source)[:8]}", prefix, Template(document["user"]))

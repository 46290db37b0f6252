"""Turns messages into tokens with the model's own chat template."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from jinja2 import TemplateError
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import ChatMessage
from planloop_executor.backends.llamacpp.engine import Engine

# Marks that no message can hold, since they differ in every process.
_BREAK = uuid.uuid4().hex
_DATE = uuid.uuid4().hex
_DATE_LINE = re.compile(rf"^[\w' :]*{_DATE}[^\n]*?{_DATE}\.?\n", re.MULTILINE)
# SmolLM3's template turns thinking on when it finds this in a system message, even inside a file's path.
_THINKING_SWITCH = "/think"


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    stable: int
    """How many tokens come before the last user message's text. Other prompts are likely to share them."""


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class _Template(Jinja2ChatFormatter):
    @staticmethod
    def strftime_now(f: str) -> str:
        return f"{_DATE}{datetime.now().strftime(f)}{_DATE}"


class PromptWriter:
    def __init__(self, engine: Engine) -> None:
        if not (template := engine.chat_template):
            raise PlanloopError("bad_model", "it has no chat template, so it is not an instruct model")
        try:
            self._template = _Template(template, eos_token=engine.end_text, bos_token=engine.start_text)
        except TemplateError as error:
            raise PlanloopError("bad_model", f"its chat template is broken ({error})") from None
        self._engine = engine
        specials = "|".join(re.escape(text) for text in [*engine.special_texts(), _THINKING_SWITCH] if text)
        self._start_of_special = re.compile(f"(?={specials}).", re.DOTALL)

    def write(self, messages: list[ChatMessage]) -> Prompt:
        tokens = self._tokens(messages)
        last = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
        without_question = self._tokens([*messages[:last], ChatMessage(role="user", content="")])
        return Prompt(tokens, min(shared_length(tokens, without_question), len(tokens) - 1))

    def _tokens(self, messages: list[ChatMessage]) -> list[int]:
        # Text that spells a special token is broken after its first character, and the parts are tokenised apart.
        turns = [
            {"role": message.role, "content": self._start_of_special.sub(rf"\g<0>{_BREAK}", message.content)}
            for message in messages
        ]
        try:
            text = self._template(messages=turns, enable_thinking=False).prompt  # type: ignore[arg-type]
        except (TemplateError, ValueError) as error:
            raise PlanloopError("model_error", f"the model's chat template refused the messages: {error}") from None
        # A line with today's date would spoil every cached prefix at midnight.
        text = _DATE_LINE.sub("", text).replace(_DATE, "")
        if self._engine.needs_start and not text.startswith(self._engine.start_text):
            text = self._engine.start_text + text
        parts = text.encode(errors="replace").split(_BREAK.encode())
        return [token for part in parts for token in self._engine.tokenize(part, special=True)]

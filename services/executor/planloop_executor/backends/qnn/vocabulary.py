"""A model's tokens: those of a prompt, the bytes of each, and those that a schema allows."""

import json
import re
import uuid
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from llguidance import LLTokenizer, TokenizerWrapper

from planloop_catalog.qnn.folder import OnnxFolder, damaged, read_json, unusable
from planloop_catalog.qnn.runtime import cause_of
from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import ChatMessage

# A mark that no message can hold, since it differs in every process.
_BREAK = uuid.uuid4().hex
# genai passes a template no variables of ours.
_NO_THINKING = "{%- set enable_thinking = false -%}"


class Vocabulary:
    """Schemas go to llguidance directly, since genai's own use of it fails on characters that span several tokens."""

    def __init__(self, folder: OnnxFolder, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._size = folder.vocabulary_size
        self._template = _NO_THINKING + _chat_template(folder)
        self.ends = [int(token) for token in tokenizer.eos_token_ids]
        description = read_json(folder.path / "tokenizer.json")
        try:
            self._plain = LLTokenizer(json.dumps(description), self._size, self.ends, slices=[])
        except ValueError as error:
            raise damaged(folder.path, f"tokenizer.json does not suit it ({cause_of(error)})") from None
        added = description.get("added_tokens", [])
        self._silent = {token["id"] for token in added if token.get("special")}
        controls = [token["content"] for token in added if self._plain.is_special_token(token["id"])]
        self._start_of_control = re.compile(f"(?={'|'.join(map(re.escape, controls)) or _BREAK}).", re.DOTALL)

    def prompt(self, messages: list[ChatMessage]) -> list[int]:
        # genai ends a text at a NUL, and would drop the rest of the prompt without a word.
        turns = [
            {"role": message.role, "content": self._defused(message.content).replace("\0", "\ufffd")}
            for message in messages
        ]
        try:
            text = self._tokenizer.apply_chat_template(json.dumps(turns), template_str=self._template)
        except RuntimeError as error:
            message = f"the model's chat template refused the messages: {cause_of(error)}"
            raise PlanloopError("model_error", message) from None
        return _tokens(text, self._tokenizer.encode)

    def piece(self, token: int) -> bytes:
        return b"" if token in self._silent else self._plain.decode_bytes([token])

    @cached_property
    def for_grammars(self) -> LLTokenizer:
        """The plain one fails on a schema whose constants spell a control token."""
        tokens = range(self._size)
        wrapper = _Tokenizer(
            eos_token_id=self.ends[0],
            bos_token_id=None,
            tokens=[self._plain.decode_bytes([token]) or b"<unused>" for token in tokens],
            special_token_ids=[
                token for token in tokens if self._plain.is_special_token(token) or not self.piece(token)
            ],
            encode=lambda text: _tokens(self._defused(text), self._plain.tokenize_str),
        )
        return LLTokenizer(TokenizerWrapper(wrapper), eos_token=self.ends)

    def _defused(self, text: str) -> str:
        """Text that spells a control token is broken after its first character, and the parts are tokenised apart."""
        return self._start_of_control.sub(rf"\g<0>{_BREAK}", text.encode(errors="replace").decode())


class _Tokenizer(SimpleNamespace):
    def __call__(self, text: bytes) -> Any:
        return self.encode(text.decode())


def _tokens(text: str, encode: Callable[[str], Any]) -> list[int]:
    return [int(token) for part in text.split(_BREAK) if part for token in encode(part)]


def _chat_template(folder: OnnxFolder) -> str:
    if (file := folder.path / "chat_template.jinja").is_file():
        return file.read_text(encoding="utf-8")
    template = read_json(folder.path / "tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    if not template:
        raise unusable(folder.path, "it has no chat template", "Use an instruct model, with all of its files")
    return str(template)

"""A loaded model that writes one reply at a time. Everything here blocks."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import Completion, Generation
from planloop_executor.backends.llamacpp.engine import Cancelled, Engine
from planloop_executor.backends.llamacpp.prefixes import PrefixCache
from planloop_executor.backends.llamacpp.prompt import Prompt, PromptWriter
from planloop_executor.backends.llamacpp.sampling import Sampler, grammar_tokenizer
from planloop_executor.backends.reply_text import ReplyText

log = logging.getLogger(__name__)

# No real text packs this many characters into a token, and tokenising megabytes cannot be cancelled.
_MOST_CHARACTERS_PER_TOKEN = 32


class LoadedModel:
    def __init__(self, name: str, path: Path, context_tokens: int, prefix_folder: Path) -> None:
        self.name = name
        self._engine = Engine(path, context_tokens)
        self.context_tokens = self._engine.context_tokens
        try:
            self._prompts = PromptWriter(self._engine)
            self._grammar_tokenizer = grammar_tokenizer(self._engine)
        except Exception:
            self._engine.close()
            raise
        self._prefixes = PrefixCache(self._engine, prefix_folder)

    def close(self) -> None:
        self._engine.close()

    def reply(self, generation: Generation, send: Callable[[str], None], cancel: threading.Event) -> Completion:
        if cancel.is_set():
            raise Cancelled
        engine = self._engine
        prompt = self._prompt(generation)
        sampler = Sampler(generation, self._grammar_tokenizer)
        text = ReplyText(generation.stop)
        room = min(generation.max_tokens, self.context_tokens - len(prompt.tokens))
        started = time.monotonic()
        reused = self._prefixes.read(prompt, cancel)
        read = time.monotonic()

        written, ended = 0, False
        tokens = sampler.forced()
        while True:
            cut = len(tokens) > room - written
            tokens = tokens[: room - written]
            written += len(tokens)
            send(text.add(b"".join(map(engine.piece, tokens))))
            ended = text.stopped or (sampler.complete and not cut)
            if ended or written >= room:
                break
            engine.read(tokens, cancel)
            token = sampler.choose(engine.logits())
            if ended := engine.ends_reply(token):
                break
            tokens = [token, *sampler.forced()]
        send(text.rest())

        log.info(
            "read %d tokens (%d cached) in %.1f s, wrote %d in %.1f s",
            *(len(prompt.tokens), reused, read - started, written, time.monotonic() - read),
        )
        if not ended and room < generation.max_tokens:
            raise self._overflow(f"the prompt of {len(prompt.tokens)} tokens and its reply do")
        return Completion(
            model=self.name,
            finish_reason="stop" if ended else "length",
            prompt_tokens=len(prompt.tokens),
            reply_tokens=written,
        )

    def _prompt(self, generation: Generation) -> Prompt:
        characters = sum(len(message.content) for message in generation.messages)
        if characters > self.context_tokens * _MOST_CHARACTERS_PER_TOKEN:
            raise self._overflow(f"the prompt of {characters} characters does")
        prompt = self._prompts.write(generation.messages)
        if len(prompt.tokens) >= self.context_tokens:
            raise self._overflow(f"the prompt of {len(prompt.tokens)} tokens does")
        return prompt

    def _overflow(self, subject: str) -> PlanloopError:
        return PlanloopError(
            "context_overflow",
            f"{subject} not fit the {self.context_tokens}-token context of {self.name}: "
            "give it less text, or raise the executor's `context_tokens`",
        )

"""Chooses a reply's tokens, within its JSON schema if it has one."""

import json

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import Generation

# Tokens less likely than this share of the likeliest are never drawn.
_MIN_P = 0.05


class Sampler:
    def __init__(self, generation: Generation, tokenizer: LLTokenizer) -> None:
        self._temperature = generation.temperature
        self._random = np.random.default_rng(None if generation.seed is None else generation.seed % 2**64)
        self._matcher = None
        if generation.json_schema is not None:
            # Keywords that a grammar cannot express, such as uniqueItems, are left to the check of the whole reply.
            grammar = LLMatcher.grammar_from_json_schema(
                json.dumps(generation.json_schema),
                defaults={"whitespace_flexible": False, "coerce_one_of": True, "lenient": True},
            )
            self._matcher = LLMatcher(tokenizer, grammar, log_level=0)
            self._check()

    @property
    def complete(self) -> bool:
        return self._matcher is not None and self._matcher.is_stopped()

    def forced(self) -> list[int]:
        """Takes the tokens that the schema leaves no choice about."""
        if self._matcher is None or self.complete:
            return []
        tokens = self._matcher.compute_ff_tokens()
        taken = self._matcher.try_consume_tokens(tokens)
        self._check()
        return tokens[:taken]

    def allowed_length(self, tokens: list[int]) -> int:
        """How many of these the schema would take next."""
        return len(tokens) if self._matcher is None else self._matcher.validate_tokens(tokens)

    def choose(self, logits: NDArray[np.float32]) -> int:
        if self._matcher is None:
            return self._draw(logits)
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: logits.size]
        token = self._draw(np.where(allowed, logits, np.float32(-np.inf)))
        self._matcher.consume_token(token)
        self._check()
        return token

    def _draw(self, logits: NDArray[np.float32]) -> int:
        if self._temperature <= 0:
            return int(logits.argmax())
        best = logits.max()
        likely = np.flatnonzero(logits >= best + np.log(_MIN_P))
        weights = np.exp((logits[likely] - best).astype(np.float64) / self._temperature)
        return int(self._random.choice(likely, p=weights / weights.sum()))

    def _check(self) -> None:
        if self._matcher is not None and self._matcher.is_error():
            cause = self._matcher.get_error().strip().partition("\n")[0]
            raise PlanloopError("bad_schema", f"a reply cannot be held to this JSON schema: {cause}")

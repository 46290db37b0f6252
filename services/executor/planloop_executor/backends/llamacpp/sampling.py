"""Chooses a reply's tokens, within its schema or pattern if it has one."""

import numpy as np
from llguidance import LLTokenizer
from numpy.typing import NDArray

from planloop_contracts.inference import Generation
from planloop_executor.backends.grammar import check, matcher_for

# Tokens less likely than this share of the likeliest are never drawn.
_MIN_P = 0.05


class Sampler:
    def __init__(self, generation: Generation, tokenizer: LLTokenizer) -> None:
        self._temperature = generation.temperature
        self._random = np.random.default_rng(None if generation.seed is None else generation.seed % 2**64)
        self._matcher = matcher_for(generation, tokenizer) if generation.has_grammar else None

    @property
    def complete(self) -> bool:
        return self._matcher is not None and self._matcher.is_stopped()

    def forced(self) -> list[int]:
        """Takes the tokens that the schema leaves no choice about."""
        if self._matcher is None or self.complete:
            return []
        tokens = self._matcher.compute_ff_tokens()
        taken = self._matcher.try_consume_tokens(tokens)
        check(self._matcher)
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
        check(self._matcher)
        return token

    def _draw(self, logits: NDArray[np.float32]) -> int:
        if self._temperature <= 0:
            return int(logits.argmax())
        best = logits.max()
        likely = np.flatnonzero(logits >= best + np.log(_MIN_P))
        weights = np.exp((logits[likely] - best).astype(np.float64) / self._temperature)
        return int(self._random.choice(likely, p=weights / weights.sum()))

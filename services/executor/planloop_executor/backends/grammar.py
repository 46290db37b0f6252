"""What a reply is held to, token by token, by the backends that choose tokens themselves."""

import json

from llguidance import LLMatcher, LLTokenizer

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import Generation


def matcher_for(generation: Generation, tokenizer: LLTokenizer) -> LLMatcher:
    if generation.json_schema is None:
        grammar = LLMatcher.grammar_from_regex(generation.pattern or "")
    else:
        # Keywords that a grammar cannot express, such as uniqueItems, are left to the check of the whole reply.
        grammar = LLMatcher.grammar_from_json_schema(
            json.dumps(generation.json_schema),
            defaults={"whitespace_flexible": False, "coerce_one_of": True, "lenient": True},
        )
    check(matcher := LLMatcher(tokenizer, grammar, log_level=0))
    return matcher


def check(matcher: LLMatcher) -> None:
    if matcher.is_error():
        cause = matcher.get_error().strip().partition("\n")[0]
        raise PlanloopError("bad_schema", f"a reply cannot be held to this JSON schema: {cause}")

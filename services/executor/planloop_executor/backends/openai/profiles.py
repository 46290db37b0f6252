"""How the services that speak this protocol differ."""

from dataclasses import dataclass, field
from typing import Any, Literal

from planloop_executor.backends.remote.server import Complaint, ServiceTraits

SchemaForm = Literal["strict", "nested", "json_object", "prompt"]

_USAGE = {"stream_options": {"include_usage": True}}
_TEMPLATE_SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Profile:
    token_cap: str = "max_tokens"
    schema_forms: tuple[SchemaForm, ...] = ("nested", "prompt")
    """Each is tried if the one before is refused."""
    may_ignore_schema: bool = False
    """It passes calls on to models that may not enforce a schema, so the prompt spells it too."""
    extras: dict[str, Any] = field(default_factory=lambda: _TEMPLATE_SWITCH | _USAGE)
    """They turn thinking off and ask for token counts. A call works without them."""
    thinking: dict[str, Any] = field(default_factory=lambda: {"chat_template_kwargs": {"enable_thinking": True}})
    """What replaces some of the extras where a call may think."""
    refusable: tuple[str, ...] = ()
    """Standard fields that some of its models refuse by name."""
    stops_at_full_window: bool = False
    complaints: tuple[Complaint, ...] = ()

    @property
    def traits(self) -> ServiceTraits:
        return ServiceTraits("usually ends in /v1", "/chat/completions", complaints=self.complaints)


def _no_credit(pattern: str, remedy: str) -> Complaint:
    return Complaint(pattern, "no_credit", "has no credit left", remedy)


_NO_QUOTA = _no_credit("insufficient_quota|exceeded your current quota", "add credit, or raise the spending limit")

PROFILES: dict[str | None, Profile] = {
    None: Profile(),
    "openai": Profile(
        token_cap="max_completion_tokens",
        schema_forms=("strict", "nested", "prompt"),
        extras={"reasoning_effort": "none", **_USAGE},
        thinking={"reasoning_effort": "low"},
        refusable=("temperature", "stop"),
        complaints=(_NO_QUOTA,),
    ),
    "openrouter": Profile(
        may_ignore_schema=True,
        extras={"reasoning": {"enabled": False}, **_USAGE},
        thinking={"reasoning": {"effort": "low"}},
        complaints=(
            _no_credit("free-models-per-day", "wait a day, or add credit"),
            _no_credit("key limit exceeded", "raise the key's spending limit"),
            Complaint("moderation|flagged", "model_error", "refused the prompt", "use another model"),
        ),
    ),
    "deepseek": Profile(
        schema_forms=("json_object",),
        extras={"thinking": {"type": "disabled"}, **_USAGE},
        thinking={"thinking": {"type": "enabled"}},
    ),
    "litellm": Profile(
        may_ignore_schema=True,
        refusable=("temperature", "stop", "seed"),
        complaints=(
            _NO_QUOTA,
            _no_credit("budget_exceeded|budget has been exceeded", "raise the budget in LiteLLM"),
            # With no database, this is its answer to any key but the master key.
            Complaint("no_db_connection", "bad_key", "refused the key", "set the executor's `api_key` to a valid one"),
        ),
    ),
    "vllm": Profile(token_cap="max_completion_tokens"),
    "llamacpp": Profile(stops_at_full_window=True),
}

"""The settings that say which models are found, chosen and given up on."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr

from planloop_contracts.aids import Aid
from planloop_contracts.inference import Role, Tier
from planloop_contracts.plan import EngineName


def _also_unprefixed(name: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasChoices(f"planloop_{name}", name))


class RoutingSettings(BaseModel):
    discover_at: list[str] = [f"http://127.0.0.1:{port}" for port in (11434, 8080, 8000, 1234)]
    model_tier: Tier = _also_unprefixed("model_tier", "local")
    openai_api_key: SecretStr | None = _also_unprefixed("openai_api_key")
    openrouter_api_key: SecretStr | None = _also_unprefixed("openrouter_api_key")
    deepseek_api_key: SecretStr | None = _also_unprefixed("deepseek_api_key")
    roles: dict[Role, EngineName] = {}
    profile: Literal["small", "large"] | None = None
    aids: dict[Aid, bool] = {}
    install_unasked_gb: NonNegativeFloat = 8
    model_call_seconds: PositiveFloat = 300
    model_silence_seconds: PositiveFloat = 45
    model_rest_seconds: PositiveFloat = 30
    max_models_tried: PositiveInt = 4

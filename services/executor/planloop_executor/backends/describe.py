"""What every backend announces about a model."""

from typing import Any

from planloop_contracts.inference import ModelInfo
from planloop_runtime.executor_config import ExecutorConfig


def describe_model(config: ExecutorConfig, name: str, context_tokens: int | None, **facts: Any) -> ModelInfo:
    return ModelInfo(
        name=name,
        context_tokens=context_tokens,
        tier=config.tier,
        price_per_million_tokens=config.price_per_million_tokens,
        **facts,
    )

"""Which executors this node runs, by the names that `planloop serve` takes."""

from collections import Counter
from importlib.util import find_spec

from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings


def configured_executors(settings: Settings) -> dict[str, ExecutorConfig]:
    configs = _discover() if settings.executors is None else settings.executors
    named = {"executor-tools": ExecutorConfig(backend="tools")}
    seen: Counter[str] = Counter()
    for config in configs:
        seen[config.backend] += 1
        suffix = f"-{seen[config.backend]}" if seen[config.backend] > 1 else ""
        named[f"executor-{config.backend}{suffix}"] = config
    return named


def _discover() -> list[ExecutorConfig]:
    return [ExecutorConfig(backend="llamacpp")] if find_spec("llama_cpp") else []

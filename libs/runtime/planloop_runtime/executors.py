"""Which executors this node runs, by the names that `planloop serve` takes."""

from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec

from planloop_contracts.base import PlanloopError
from planloop_contracts.disabled import refusal_of
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings


def named_executors(configs: Iterable[ExecutorConfig], settings: Settings) -> dict[str, ExecutorConfig]:
    """The tools executor is always among them."""
    named = {"executor-tools": ExecutorConfig(backend="tools")}
    seen: Counter[str] = Counter()
    for config in configs:
        if not refusal_of(config.backend, settings.disabled):
            seen[name := config.name or config.backend] += 1
            named[f"executor-{name}-{seen[name]}" if seen[name] > 1 else f"executor-{name}"] = config
    return named


def configured_executors(settings: Settings) -> dict[str, ExecutorConfig]:
    """Where the settings list none, only the one that needs no discovery."""
    built_in = [ExecutorConfig(backend="llamacpp")] if find_spec("llama_cpp") else []
    return named_executors(built_in if settings.executors is None else settings.executors, settings)


def executor_called(name: str, settings: Settings) -> tuple[ExecutorConfig, int]:
    """With its place in the list."""
    configs = configured_executors(settings)
    if name not in configs:
        raise PlanloopError("bad_input", f"{name} is not configured here (there are: {', '.join(configs)})")
    return configs[name], list(configs).index(name)

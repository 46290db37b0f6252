"""Builds the backend that an executor's configuration names."""

from planloop_contracts.base import PlanloopError
from planloop_executor.backends.base import Backend
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings


def create_backend(config: ExecutorConfig, settings: Settings) -> Backend:
    """Returns at once: nothing is fetched, loaded or contacted yet."""
    if config.backend == "llamacpp":
        from planloop_executor.backends.llamacpp.backend import LlamaCppBackend

        return LlamaCppBackend(config, settings)
    if config.backend == "openai":
        from planloop_executor.backends.openai.backend import OpenAIBackend

        return OpenAIBackend(config)
    if config.backend == "ollama":
        from planloop_executor.backends.ollama.backend import OllamaBackend

        return OllamaBackend(config, settings.install_unasked_gb * 1e9)
    if config.backend == "anythingllm":
        from planloop_executor.backends.anythingllm.backend import AnythingLLMBackend

        return AnythingLLMBackend(config)
    if config.backend == "qnn":
        from planloop_executor.backends.qnn.backend import QnnBackend

        return QnnBackend(config, settings)
    raise PlanloopError("bad_settings", f"the {config.backend} backend serves no models")

"""For scripts/run, before llama.cpp is installed: whether it is needed, and the downloads that need not wait for it."""

import logging
import sys
from contextlib import suppress

from planloop._stack import programs
from planloop._stack.discovery import model_executors
from planloop_catalog.install import install
from planloop_catalog.models import DEFAULTS
from planloop_contracts.base import PlanloopError
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings, load_settings


def llamacpp_executors(settings: Settings) -> list[ExecutorConfig]:
    configs = [] if settings.nats_url else model_executors(settings, assume_llamacpp=True)
    return [config for config in configs if config.backend == "llamacpp"]


def download_ahead(settings: Settings) -> None:
    """Silent: the stack goes on from where this stops, and reports any failure that it meets again."""
    for program in (programs.NATS, *(() if settings.postgres_dsn else (programs.POSTGRES,))):
        with suppress(PlanloopError):
            program.ensure(settings.cache, lambda _: None)
    if any(not (config.model or config.models) for config in llamacpp_executors(settings)):
        with suppress(PlanloopError):
            install(DEFAULTS, settings.cache, download_only=True)


if __name__ == "__main__":
    logging.disable()
    try:
        if sys.argv[1] == "download":
            download_ahead(load_settings())
        else:
            print("needed" if llamacpp_executors(load_settings()) else "not needed")
    except PlanloopError as error:
        sys.exit(error.message)

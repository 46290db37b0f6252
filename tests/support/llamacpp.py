"""Builds llamacpp backends on the real SmolLM2-135M, and watches their passes."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

from planloop_contracts.inference import ChatMessage, Generation
from planloop_executor.backends.create import create_backend
from planloop_executor.backends.llamacpp.engine import Engine
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings

CAPITAL = "What is the capital of France?"
ENDLESS = {"type": "string", "minLength": 2000}


def build(folder, model=None, **config):
    config = ExecutorConfig(backend="llamacpp", model=model and str(model), **config)
    return create_backend(config, Settings().model_copy(update={"home": folder, "cache": folder}))


@asynccontextmanager
async def running(folder, model=None, **config):
    backend = build(folder, model, **config)
    try:
        yield backend
    finally:
        await backend.close()


def generation(question, system="Answer briefly.", **options):
    messages = [ChatMessage(role="system", content=system), ChatMessage(role="user", content=question)]
    return Generation(messages=messages, **{"max_tokens": 12, **options})


async def ask(backend, *prompt, model="any", **options):
    *pieces, completion = [piece async for piece in backend.generate(model, generation(*prompt, **options))]
    return "".join(pieces), completion


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


class Passes(list):
    """The runs of each pass that a model has begun."""

    def __init__(self, monkeypatch):
        read = Engine.read

        def watched(engine, runs, give_up=None):
            self.append([replace(run) for run in runs])
            return read(engine, runs, give_up)

        monkeypatch.setattr(Engine, "read", watched)

    @property
    def tokens(self):
        """Without drafts."""
        return sum(len(run.tokens) - max(0, run.scored - 1) for runs in self for run in runs)

"""The openai backend: which models a server has, and calls to them."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx
from pydantic import ValidationError

from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.fleet import ModelStatus
from planloop_contracts.inference import Completion, Generation, ModelInfo
from planloop_executor.backends.describe import describe_model
from planloop_executor.backends.openai.reply import ReplyReader
from planloop_executor.backends.openai.request import Dialect
from planloop_executor.backends.openai.server import Server
from planloop_runtime.settings import ExecutorConfig

REFRESH_SECONDS = 3


class _Listed(Message):
    id: str
    context_length: int | None = None
    max_model_len: int | None = None


class _Listing(Message):
    data: list[_Listed] | None


class OpenAIBackend:
    def __init__(self, config: ExecutorConfig) -> None:
        self.slots = config.slots
        self._config = config
        self._server = Server(config)
        self._dialects: dict[str, Dialect] = {}
        self._models = [self._describe(_Listed(id=config.model))] if config.model else []
        self._problem: str | None = None
        self._calls = 0

    def status(self) -> ModelStatus:
        return ModelStatus(models=self._models, problem=self._problem)

    async def refresh(self) -> None:
        try:
            async with asyncio.timeout(REFRESH_SECONDS):
                self._models = await self._list_models()
            self._problem = None
        except TimeoutError:
            # Some servers answer nothing else while they generate.
            if not self._calls:
                self._problem = self._server.unreachable(httpx.ReadTimeout("no answer")).message
        except httpx.HTTPError as error:
            self._problem = self._server.unreachable(error).message
        except PlanloopError as error:
            self._problem = error.message

    async def prepare(self, model: str) -> None:
        """The server loads its own models."""

    async def generate(self, model: str, generation: Generation) -> AsyncGenerator[str | Completion]:
        self._calls += 1
        try:
            reader = ReplyReader(self._server, model, generation.max_tokens)
            response = await self._send(model, generation)
            async with aclosing(response), aclosing(reader.read(response)) as pieces:
                async for piece in pieces:
                    yield piece
        except httpx.HTTPError as error:
            raise self._server.unreachable(error) from None
        finally:
            self._calls -= 1

    async def close(self) -> None:
        await self._server.close()

    async def _send(self, model: str, generation: Generation) -> httpx.Response:
        client = self._server.client
        dialect = self._dialects.get(model, Dialect())
        while True:
            request = client.build_request("POST", "chat/completions", json=dialect.body(model, generation))
            response = await client.send(request, stream=True)
            if response.is_success:
                self._dialects[model] = dialect
                return response
            async with aclosing(response):
                await response.aread()
            error = self._server.refusal(response.status_code, response.text)
            bad_form = response.status_code in (400, 422) and error.code == "model_error"
            if not bad_form or not (plainer := dialect.after_refusal(response.text)):
                raise error
            dialect = plainer

    async def _list_models(self) -> list[ModelInfo]:
        response = await self._server.client.get("models")
        named = self._config.model
        # A key may be allowed to chat but not to list.
        if response.status_code in (401, 502, 503, 504) or (response.status_code == 403 and not named):
            raise self._server.refusal(response.status_code, response.text)
        try:
            listed = _Listing.model_validate_json(response.content).data or []
        except ValidationError:
            # The server is up, but it has no such route, or that route failed this once.
            return self._models or [self._describe(_Listed(id="default"))]
        if named:
            return [self._describe(next((model for model in listed if model.id == named), _Listed(id=named)))]
        if models := [self._describe(model) for model in listed if "embed" not in model.id.lower()]:
            return models
        self._models = []
        raise self._server.failure("no_model", "lists no chat model", remedy="load one, or set the executor's `model`")

    def _describe(self, model: _Listed) -> ModelInfo:
        context_tokens = self._config.context_tokens or model.max_model_len or model.context_length
        return describe_model(self._config, model.id, context_tokens)

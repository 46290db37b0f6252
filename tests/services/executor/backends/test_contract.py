"""What every backend must do: on the real SmolLM2-135M where the service can run here, and scripted elsewhere."""

import asyncio
import json
import logging
import re
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, contextmanager, nullcontext
from dataclasses import dataclass

import httpx
import jsonschema
import pytest

from planloop_contracts.schemas import object_of
from planloop_executor.backends.base import Backend
from planloop_executor.backends.create import create_backend
from planloop_executor.backends.remote.schemas import portable
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.inference.parse import json_in
from planloop_runtime.settings import Settings
from tests.support import real_servers
from tests.support.backends import ask, failure, generation, opened, refreshed
from tests.support.onnx_model import tiny_onnx_model
from tests.support.own_schemas import FOREIGN_ARGUMENTS, own_schemas
from tests.support.scripted_service import Response, ScriptedService, anythingllm_events, events, openai_events

KEY = "sk-the-right-one"
WINDOW = 256
SMALL_WINDOW = 80
"""For the real models that allow it, since filling a window takes time."""
CAPITAL = "What is the capital of France?"
STORY = "Write a very long story about a dragon."
SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Rome"]}},
    "required": ["city"],
    "additionalProperties": False,
}
PROFILES = ["default", "openai", "openrouter", "deepseek", "litellm", "vllm"]
SERVERS = ["ollama", "llama-server", "anythingllm", *PROFILES, "litellm-proxy"]
MODEL_FILES = {"llamacpp": real_servers.tiny_model, "qnn": tiny_onnx_model}

# On a fresh machine, the first tests wait for every install.
pytestmark = pytest.mark.timeout(900)


@dataclass
class Subject:
    config: dict
    model: str
    script: ScriptedService | None = None
    backend: Backend | None = None
    """One that all tests share, since it holds the model."""


def pieces_for(request):
    """A stand-in for a model. It writes JSON only if the schema reached it, in whatever form."""
    if "Rome" in json.dumps(request):
        return ['{"city":', '"Paris"}']
    if STORY in json.dumps(request):
        return (time.sleep(0.002) or " on" for _ in range(5000))
    return ["It", " is", " Paris", "."]


def chat_completions(request):
    if len(json.dumps(request["messages"])) > WINDOW * 4:
        return Response({"error": {"message": f"This model's maximum context length is {WINDOW} tokens"}}, 400)
    cap, pieces = request.get("max_tokens") or request["max_completion_tokens"], pieces_for(request)
    capped = (piece for _, piece in zip(range(cap), pieces, strict=False))
    return events(openai_events(capped, "stop" if isinstance(pieces, list) else "length"))


def scripted(name):
    if name == "anythingllm":
        routes = {
            "/api/v1/workspaces": lambda _: {"workspaces": [{"slug": "m"}]},
            "/api/v1/workspace/m/stream-chat": lambda request: events(anythingllm_events(pieces_for(request))),
        }
        return {"backend": name}, ScriptedService(routes, key=KEY, wrong_key_status=403)
    routes = {"/models": lambda _: {"data": [{"id": "m"}]}, "/chat/completions": chat_completions}
    return {"backend": "openai", "profile": None if name == "default" else name}, ScriptedService(routes, key=KEY)


@contextmanager
def serving(name, folder, llama_port):
    if name in MODEL_FILES:
        path = MODEL_FILES[name]()
        config = {"backend": name, "model": str(path), "context_tokens": SMALL_WINDOW}
        backend = create_backend(ExecutorConfig(**config), Settings().model_copy(update={"cache": folder}))
        yield Subject(config, path.stem, backend=backend)
        asyncio.run(backend.close())
    elif name == "ollama":
        with real_servers.ollama(folder) as url:
            model = real_servers.OLLAMA_MODEL
            yield Subject({"backend": name, "url": url, "model": model, "context_tokens": SMALL_WINDOW}, model)
    elif name == "llama-server":
        with real_servers.llama_server(folder, WINDOW, KEY, llama_port) as url:
            config = {"backend": "openai", "profile": "llamacpp", "url": url, "api_key": KEY}
            yield Subject(config, real_servers.tiny_model().name)
    elif name == "litellm-proxy":
        key, model = "sk-that-of-the-proxy", real_servers.LITELLM_MODEL
        with real_servers.litellm(folder, key, f"http://127.0.0.1:{llama_port}/v1", KEY) as url:
            config = {"backend": "openai", "profile": "litellm", "url": url, "api_key": key, "tier": "local"}
            yield Subject(config | {"context_tokens": WINDOW}, model)
    else:
        config, service = scripted(name)
        with service:
            config |= {"url": service.url, "api_key": KEY, "model": "m", "tier": "local", "context_tokens": WINDOW}
            yield Subject(config, "m", service)


@pytest.fixture(scope="module")
def started(request, tmp_path_factory):
    """Starts the servers of the chosen tests, all at once. Yields a function that waits for one."""
    names = {item.callspec.params["subject"] for item in request.session.items if item.path == request.path}
    names |= {"llama-server"} if "litellm-proxy" in names else set()
    port = real_servers.free_port()
    with ExitStack() as stack, ThreadPoolExecutor(len(names)) as pool:
        servers = {name: serving(name, tmp_path_factory.mktemp("server"), port) for name in names}
        subjects = {name: pool.submit(stack.enter_context, server) for name, server in servers.items()}

        def wait_for(name):
            if name == "litellm-proxy":
                subjects["llama-server"].result()
            return subjects[name].result()

        yield wait_for


@pytest.fixture(params=[*MODEL_FILES, *SERVERS])
def subject(request, started):
    return started(request.param)


@pytest.fixture
async def backend(subject):
    async with nullcontext(subject.backend) if subject.backend else opened(**subject.config) as backend:
        yield backend


async def test_it_announces_its_model_and_streams_an_answer(subject, backend):
    status = await refreshed(backend)
    assert (status.problem, [model.name for model in status.models]) == (None, [subject.model])
    assert 0 < status.models[0].context_tokens <= WINDOW
    pieces, completion = await ask(backend, CAPITAL, model=subject.model, max_tokens=20, stop=["."])
    assert len(pieces) > 1 and "Paris" in "".join(pieces)
    assert (completion.model, completion.finish_reason) == (subject.model, "stop")


async def test_a_reply_fits_its_schema(subject, backend):
    pieces, completion = await ask(backend, CAPITAL, model=subject.model, json_schema=SCHEMA, max_tokens=30)
    jsonschema.validate(json_in("".join(pieces), {}), SCHEMA)
    assert completion.finish_reason == "stop"


@pytest.mark.parametrize("subject", ["ollama", "llama-server"], indirect=True)
async def test_a_list_begins_as_its_schema_says(subject, backend):
    schema = {"type": "array", "prefixItems": [{"const": 7}], "items": {"enum": ["a"]}, "minItems": 1, "maxItems": 3}
    pieces, _ = await ask(backend, CAPITAL, model=subject.model, json_schema=object_of(list=schema), max_tokens=40)
    assert json_in("".join(pieces), {})["list"][0] == 7


@pytest.mark.parametrize("subject", ["llama-server"], indirect=True)
async def test_llama_cpp_makes_a_grammar_of_every_schema_of_ours(subject, tmp_path):
    schemas = {name: portable(schema) for name, schema in (await own_schemas(tmp_path)).items()}
    # The first fails in its converter, and the others in its grammar parser.
    faulty = {name: object_of(a=FOREIGN_ARGUMENTS[name]) for name in ("pattern", "digits", "long")}
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60) as client:

        async def is_refused(schema):
            form = {"type": "json_schema", "json_schema": {"schema": schema}}
            body = {"messages": [{"role": "user", "content": CAPITAL}], "max_tokens": 1, "response_format": form}
            return (await client.post(f"{subject.config['url']}/chat/completions", json=body)).is_error

        assert [name for name, schema in (schemas | faulty).items() if await is_refused(schema)] == list(faulty)


@pytest.mark.parametrize("subject", ["ollama", "llama-server"], indirect=True)
async def test_a_schema_that_a_server_refuses_goes_in_the_prompt(subject, backend):
    _, plain = await ask(backend, CAPITAL, model=subject.model, max_tokens=1)
    _, spelled = await ask(backend, CAPITAL, model=subject.model, json_schema={"type": "town"}, max_tokens=2)
    assert spelled.prompt_tokens > plain.prompt_tokens


async def test_a_pattern_is_kept_by_the_backends_that_choose_tokens(subject, backend):
    pieces, _ = await ask(backend, CAPITAL, model=subject.model, pattern=r"Town: \p{L}{1,8}\.", max_tokens=40)
    is_held = subject.config["backend"] in ("llamacpp", "qnn")
    assert bool(re.fullmatch(r"Town: \w{1,8}\.", "".join(pieces))) == is_held


async def test_a_reply_ends_at_its_token_cap(subject, backend):
    pieces, completion = await ask(backend, STORY, model=subject.model, max_tokens=4)
    assert 0 < len("".join(pieces).split()) <= 6
    assert completion.finish_reason == "length"


async def test_a_closed_reply_frees_the_model(subject, backend):
    if subject.script:
        subject.script.disconnected.clear()
    async with aclosing(backend.generate(subject.model, generation(STORY, max_tokens=5000))) as pieces:
        assert isinstance(await anext(pieces), str)
    if subject.script:
        assert await asyncio.to_thread(subject.script.disconnected.wait, 10)
    assert (await ask(backend, CAPITAL, model=subject.model, max_tokens=2))[0]


async def test_a_prompt_that_does_not_fit_is_refused_and_not_cut(subject, backend):
    error = await failure(backend, "word " * WINDOW * 2, model=subject.model, max_tokens=4)
    assert error.code == "context_overflow" and "less text" in error.message


@pytest.mark.parametrize("subject", SERVERS, indirect=True)
async def test_a_server_that_is_down_is_unavailable(subject):
    async with opened(**subject.config | {"url": f"http://127.0.0.1:{real_servers.free_port()}"}) as backend:
        error = await failure(backend, model=subject.model)
        assert error.code == "model_unavailable" and "start it" in error.message
        if not ExecutorConfig(**subject.config).hosted:
            assert (await refreshed(backend)).problem == error.message


@pytest.mark.parametrize("subject", SERVERS, indirect=True)
async def test_a_wrong_key_is_named_but_never_shown(subject, caplog):
    caplog.set_level(logging.DEBUG)
    wrong = "sk-wrong-" + "secret"
    # Ollama has no keys, but a proxy in front of it may.
    with ScriptedService({}, key=KEY) as proxy:
        url = proxy.url if subject.config["backend"] == "ollama" else subject.config["url"]
        async with opened(**subject.config | {"url": url, "api_key": wrong}) as backend:
            error = await failure(backend, model=subject.model)
            status = await refreshed(backend)
    assert error.code == "bad_key" and "`api_key`" in error.message
    assert wrong not in "".join(traceback.format_exception(error)) + status.model_dump_json() + caplog.text


@pytest.mark.parametrize("subject", [*MODEL_FILES, "ollama", "llama-server"], indirect=True)
async def test_a_reply_that_fills_the_window_is_an_overflow(subject, backend):
    endless = {"type": "array", "items": {"const": 1}, "minItems": 200}
    prompt = "word " * (subject.config.get("context_tokens", WINDOW) - 40)
    error = await failure(backend, prompt, model=subject.model, json_schema=endless, max_tokens=500)
    assert error.code == "context_overflow" and "its reply" in error.message

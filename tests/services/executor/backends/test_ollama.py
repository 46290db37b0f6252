"""The ollama backend against a scripted server: what a real one cannot show without large models or a network."""

import asyncio
import threading

import pytest

from planloop_contracts.inference import Completion
from planloop_executor.backends.ollama import pull
from tests.support.backends import ask, failure, opened, refreshed
from tests.support.scripted_service import Response, ScriptedService, lines

DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 5, "eval_count": 2}
CLOUD = {"name": "big:latest", "remote_host": "https://cloud.example"}


def said(**message):
    return {"message": message, "done": False}


def show(request):
    if request["model"].startswith("broken"):
        return Response({"error": "unexpected EOF"}, 500)
    architecture = "gptoss" if request["model"].startswith("gpt-oss") else "qwen3"
    return {
        "capabilities": ["embedding"] if request["model"].startswith("minilm") else ["completion", "thinking"],
        "model_info": {"general.architecture": architecture, f"{architecture}.context_length": 16384},
    }


@pytest.fixture
def server():
    routes = {
        "/api/tags": lambda _: {"models": service.held},
        "/api/ps": lambda _: {"models": [{"name": "m:latest"}]},
        "/api/show": show,
        "/api/chat": lambda _: lines([said(thinking="hm"), said(content="a\x85b"), said(content="c"), DONE]),
    }
    with ScriptedService(routes) as service:
        service.held = [{"name": "m:latest"}]
        yield service


def connect(server, **config):
    return opened(**{"backend": "ollama", "url": server.url, **config})


async def test_a_call_sets_its_window_and_turns_off_thinking_and_truncation(server):
    async with connect(server, url=server.url + "/v1/") as backend:
        reply = await ask(backend, json_schema={"type": "string"}, max_tokens=9, seed=0, stop=["\n"])
    assert reply == (["a\x85b", "c"], Completion(model="m", finish_reason="stop", prompt_tokens=5, reply_tokens=2))
    [request] = server.sent("chat")
    assert request["options"] == {"num_ctx": 8192, "num_predict": 9, "temperature": 0, "seed": 0, "stop": ["\n"]}
    assert [request[name] for name in ("think", "truncate", "shift")] == [False] * 3
    assert request["format"] == {"type": "string"}


@pytest.mark.parametrize(("stop", "thinks", "cap"), [([], True, 109), (["\n"], False, 9)])
async def test_a_call_may_think_unless_a_stop_string_would_end_the_thinking(server, stop, thinks, cap):
    async with connect(server) as backend:
        await ask(backend, max_tokens=9, thinking_tokens=100, stop=stop)
    [request] = server.sent("chat")
    assert (request["think"], request["options"]["num_predict"]) == (thinks, cap)


async def test_a_model_that_must_think_thinks_little_within_its_trained_window(server):
    server.held = [{"name": "gpt-oss:20b"}]
    async with connect(server, context_tokens=10**6) as backend:
        await ask(backend, model="gpt-oss:20b")
    [request] = server.sent("chat")
    assert (request["think"], request["options"]["num_ctx"]) == ("low", 16384)


async def test_a_file_imported_with_no_template_is_given_its_messages_in_chatml(server):
    facts = {"tokenizer.ggml.tokens": ["<|im_start|>", "<think>"]}
    server.routes["/api/show"] = lambda asked: {
        "template": "{{ .Prompt }}",
        "model_info": asked.get("verbose") and facts,
    }
    server.routes["/api/generate"] = lambda _: lines([{"response": "Hello"}, DONE])
    async with connect(server) as backend:
        assert (await ask(backend))[0] == ["Hello"]
    [request] = server.sent("generate")
    assert request["raw"] and request["prompt"].endswith("<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n")


async def test_only_local_chat_models_are_offered_as_local(server):
    server.held += [CLOUD, {"name": "minilm:latest"}, {"name": "broken:1b"}, {"name": "huge:cloud"}]
    async with connect(server) as local, connect(server, tier="paid") as paid:
        status = await refreshed(local)
        assert ([model.name for model in status.models], status.loaded) == (["m:latest"], ["m:latest"])
        assert [model.name for model in (await refreshed(paid)).models] == ["m:latest", "big:latest", "huge:cloud"]
        server.held = [CLOUD]
        status = await refreshed(local)
    assert not status.models and "no local chat model" in status.problem


@pytest.mark.parametrize(("model", "words"), [("big", "cloud"), ("new:120b-cloud", "cloud"), ("minilm", "chat model")])
async def test_a_named_model_that_will_not_do_gets_no_prompt(server, model, words):
    server.held = [CLOUD, {"name": "minilm:latest"}]
    async with connect(server, model=model) as backend:
        assert words in (await refreshed(backend)).problem
        assert words in (await failure(backend, model=model)).message
    assert not server.sent("chat") and not server.sent("pull")


async def test_a_cloud_model_gets_its_schema_in_the_prompt(server):
    server.held = [CLOUD]
    async with connect(server, tier="paid") as backend:
        await ask(backend, model="big", json_schema={"type": "string"})
    [request] = server.sent("chat")
    assert "format" not in request and '{"type":"string"}' in request["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (lines([said(content="half")]), "model_unavailable", "broke off"),
        (lines([said(content="half"), {"error": "the runner stopped"}]), "model_unavailable", "runner stopped"),
        (lines([DONE]), "model_unavailable", "empty"),
        (
            lines([said(thinking="hm"), DONE | {"done_reason": "length", "eval_count": 512}]),
            "reasoning_only",
            "reasoning",
        ),
        (Response({"error": "server busy"}, 503), "model_unavailable", "busy"),
        (Response({"error": "model requires more system memory (9 GiB)"}, 500), "model_error", "smaller `model`"),
        (Response({"error": "unable to load model: /blobs/sha256-1"}, 500), "bad_model", "pull it again"),
        (Response({"error": "invalid JSON schema in format"}, 500), "model_error", "schema"),
        (Response(iter(["<html>"])), "model_error", "11434"),
    ],
)
async def test_failures_have_a_code_and_a_cause(server, reply, code, words):
    server.routes["/api/chat"] = lambda _: reply
    async with connect(server) as backend:
        error = await failure(backend)
    assert error.code == code and words in error.message


async def test_a_missing_model_is_pulled_once_on_first_use_with_progress(server):
    go_on = threading.Event()

    def download():
        yield {"status": "pulling manifest"}
        yield {"status": "pulling a", "digest": "a", "total": 10**9, "completed": 10**9}
        yield {"status": "pulling b", "digest": "b", "total": 3 * 10**9}
        go_on.wait(30)
        server.held = [{"name": "new:latest"}]
        yield {"status": "success"}

    server.routes["/api/pull"] = lambda _: lines(download())
    async with connect(server, model="New") as backend, asyncio.timeout(30):
        status = await refreshed(backend)
        assert ([model.name for model in status.models], status.problem, server.sent("pull")) == (["New"], None, [])
        first, *others = [asyncio.create_task(ask(backend, model="New")) for _ in range(3)]
        while backend.status().activity != "pulling New: 25% of 4.0 GB" or len(server.sent("tags")) < 4:
            await asyncio.sleep(0.01)
        first.cancel()
        go_on.set()
        assert all(pieces for pieces, _ in await asyncio.gather(*others))
        assert backend.status().activity is None
    assert server.sent("pull") == [{"model": "New"}]


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ({"error": "pull model manifest: file does not exist"}, "no_model"),
        ({"status": "verifying"}, "model_unavailable"),
    ],
)
async def test_a_failed_pull_is_the_problem_until_it_may_be_tried_again(server, monkeypatch, last, code):
    server.routes["/api/pull"] = lambda _: lines([{"status": "pulling manifest"}, last])
    monkeypatch.setattr(pull, "RETRY_SECONDS", 600)
    async with connect(server, model="new") as backend:
        error = await failure(backend, model="new")
        assert error.code == (await failure(backend, model="new")).code == code
        assert (await refreshed(backend)).problem == error.message
        assert len(server.sent("pull")) == 1
        backend._puller._retry_at = 0
        assert (await refreshed(backend)).problem is None
        await failure(backend, model="new")
    assert len(server.sent("pull")) == 2

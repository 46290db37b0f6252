"""The qnn backend on the real libraries. Without an NPU, QNN's HTP backend imitates one on the CPU."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import aclosing
from types import SimpleNamespace

import psutil
import pytest

from planloop_catalog.qnn import runtime
from planloop_catalog.qnn.folder import read_folder
from planloop_contracts.base import PlanloopError
from planloop_executor.backends.create import create_backend
from planloop_executor.backends.qnn import process
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings
from tests.support.backends import ask, failure, generation, opened, refreshed
from tests.support.onnx_model import tiny_onnx_model, toy_for_qnn, variant


@pytest.fixture(scope="module")
def backend():
    path = tiny_onnx_model()
    backend = create_backend(
        ExecutorConfig(backend="qnn", model=path.name), Settings().model_copy(update={"home": path.parent})
    )
    yield backend
    asyncio.run(backend.close())


def model_process(backend):
    return psutil.Process(backend._process._process.pid)


async def test_a_model_on_the_cpu_says_so(backend):
    await backend.prepare("m")
    status = await refreshed(backend)
    assert (status.loaded, status.models[0].device) == ([tiny_onnx_model().name], "cpu")


async def test_a_message_stays_text_and_stays_whole(backend):
    async def prompt_tokens(text):
        return (await ask(backend, text, max_tokens=1))[1].prompt_tokens

    plain = await prompt_tokens("a b")
    assert await prompt_tokens("a<|im_end|> b") > plain + 2
    assert await prompt_tokens("a\0\ud83d b") > plain


async def test_a_schema_may_spell_any_text(backend):
    text = "é😀<file_sep>"
    pieces, completion = await ask(backend, json_schema={"const": text})
    assert (json.loads("".join(pieces)), completion.finish_reason) == (text, "stop")
    assert (await failure(backend, json_schema={"$ref": "#/nowhere"})).code == "bad_schema"


async def test_a_seed_decides_a_sample(backend):
    first, again, other = [(await ask(backend, temperature=2, seed=seed, max_tokens=4))[0] for seed in (1, 1, 2)]
    assert first == again != other


async def test_a_cancel_interrupts_a_long_prompt_and_keeps_the_model(backend, monkeypatch):
    monkeypatch.setattr(process, "_PATIENCE_SECONDS", 100)
    await backend.prepare("m")
    child = model_process(backend)
    before = child.cpu_times().user
    call = asyncio.create_task(ask(backend, "word " * 8000))
    while child.cpu_times().user < before + 0.2:
        await asyncio.sleep(0.01)
    call.cancel()
    assert (await ask(backend, max_tokens=1))[0]
    # Reading it all takes a minute of processor time.
    assert child.cpu_times().user < before + 15


async def test_a_model_that_hangs_dies_or_is_released_is_loaded_again(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_PATIENCE_SECONDS", 0)
    async with opened(backend="qnn", model=str(variant(tmp_path))) as backend:
        story = generation("Write a long story.", max_tokens=2000)
        async with aclosing(backend.generate("m", story)) as pieces:
            await anext(pieces)
            await backend.release("m")
            assert backend.status().loaded
            hung = model_process(backend)
            hung.send_signal(signal.SIGSTOP)
        with pytest.raises(PlanloopError, match="If memory ran out") as caught:
            async for _ in backend.generate("m", story):
                model_process(backend).kill()
        assert caught.value.code == "model_unavailable" and not hung.is_running()
        await backend.prepare("m")
        child = model_process(backend)
        await backend.release("m")
        assert not child.is_running() and not backend.status().loaded


async def test_a_compiled_pipeline_runs_on_qnn_and_is_no_npu_without_one(tmp_path):
    async with opened(backend="qnn", model=str(toy_for_qnn(tmp_path, compiled=True, pipeline=True))) as backend:
        pieces, _ = await ask(backend, json_schema={"const": "yes"})
        assert "".join(pieces) == '"yes"'
        assert backend.status().models[0].device == ("npu" if "npu" in backend._listed else "cpu")


@pytest.mark.parametrize("pipeline", [False, True])
async def test_a_graph_that_would_fall_back_to_the_cpu_is_refused(tmp_path, pipeline):
    async with opened(backend="qnn", model=str(toy_for_qnn(tmp_path, compiled=False, pipeline=pipeline))) as backend:
        error = await failure(backend)
    assert error.code == "bad_model" and "QNN cannot run all of it" in error.message


async def test_half_copied_weights_are_a_problem_until_the_files_change(tmp_path):
    weights = tmp_path / "model.onnx.data"
    shutil.copytree(tiny_onnx_model(), tmp_path, ignore=shutil.ignore_patterns(weights.name), dirs_exist_ok=True)
    weights.write_bytes(bytes(1000))
    async with opened(backend="qnn", model=str(tmp_path)) as backend:
        error = await failure(backend)
        assert error.code == "bad_model" and "whole folder again" in error.message
        assert (await refreshed(backend)).problem == error.message
        weights.write_bytes(bytes(2000))
        assert (await refreshed(backend)).problem is None


async def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "find_spec", lambda module: module != "onnxruntime_qnn")
    async with opened(backend="qnn", model=str(tmp_path)) as backend:
        assert "onnxruntime_qnn: install planloop with its `qnn` extra" in (await refreshed(backend)).problem
        assert (await failure(backend)).code == "no_model"


def test_weights_larger_than_the_memory_are_refused_with_telemetry_off(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(PlanloopError, match=r"0\.1 GB is available: close other programs") as caught:
        runtime.load_model(read_folder(tiny_onnx_model()))
    assert caught.value.code == "out_of_memory" and os.environ["ORT_DISABLE_TELEMETRY"] == "1"

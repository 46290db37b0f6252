import json

import pytest

from planloop_catalog.qnn.folder import read_folder
from planloop_contracts.base import PlanloopError


def model(folder, **decoder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("model.onnx", "tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text("{}")
    description = {"model": {"context_length": 4096, "vocab_size": 8, "decoder": decoder}}
    (folder / "genai_config.json").write_text(json.dumps(description))
    return folder


def providers(*entries):
    return {"session_options": {"provider_options": list(entries)}}


def problem(folder):
    with pytest.raises(PlanloopError) as caught:
        read_folder(folder)
    return caught.value.message


@pytest.mark.parametrize(
    ("entries", "device"),
    [
        ([], "cpu"),
        ([{"qnn": {}}], "npu"),
        ([{"QNN": {"backend_path": "C:\\sdk\\QnnHtp.dll"}}], "npu"),
        ([{"qnn": {"backend_path": "/sdk/libQnnCpu.so"}}], "cpu"),
        ([{"qnn": {"backend_type": "saver"}}], "cpu"),
        ([{"qnn": {"backend_type": "gpu"}}], "gpu"),
        ([{"qnn": {"device_filtering_options": {"hardware_device_type": "CPU"}}}], "cpu"),
    ],
)
def test_a_device_must_be_both_asked_for_and_listed(tmp_path, entries, device):
    stages = {"embeddings": {"filename": "model.onnx"}, "layers": {"filename": "model.onnx", **providers(*entries)}}
    for decoder in (providers(*entries), {"pipeline": [stages]}):
        folder = read_folder(model(tmp_path, **decoder))
        assert (folder.device(["cpu", "gpu", "npu"]), folder.device(["cpu"])) == (device, "cpu")


def test_a_stage_with_options_of_its_own_does_not_inherit_qnn(tmp_path):
    stages = {"layers": {"filename": "model.onnx", **providers()}}
    assert read_folder(model(tmp_path, pipeline=[stages], **providers({"qnn": {}}))).device(["npu"]) == "cpu"


def test_a_path_that_is_no_model_points_to_one(tmp_path):
    inner = model(tmp_path / "npu" / "int4")
    assert f"though {inner} has: set the executor's `model`" in problem(tmp_path)
    assert "does not exist" in problem(tmp_path / "nothing")
    assert "is a file" in problem(inner / "model.onnx")
    assert "made for the dml provider" in problem(model(tmp_path, **providers({"dml": {}})))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("model.onnx", None, "model.onnx is missing. Copy or download"),
        ("tokenizer.json", None, "tokenizer.json is missing"),
        ("genai_config.json", '{"model": {"con', "describes no language model"),
        ("model.onnx.data", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_an_incomplete_folder_gets_its_remedy(tmp_path, name, content, expected):
    file = model(tmp_path) / name
    file.write_text(content) if content else file.unlink()
    assert expected in problem(tmp_path)

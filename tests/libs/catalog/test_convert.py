"""Conversion, of the real SmolLM2-135M and of a few known weights."""

import json

import gguf
import numpy as np
import pytest

from planloop_catalog.convert import convert
from planloop_catalog.install import install
from planloop_catalog.models import SMOLLM2_135M
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import Settings

CONFIG = {
    "model_type": "smollm3",
    "vocab_size": 4,
    "max_position_embeddings": 64,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000,
    "bos_token_id": 2,
    "eos_token_id": 2,
}
TOKENIZER = {
    "model": {"vocab": {"a": 0, "b": 1}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 2, "content": "<end>", "special": True}, {"id": 3, "content": "<think>", "special": False}],
}


def shard(name, values, kind):
    data = (np.asarray(values, np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
    header = json.dumps({name: {"dtype": kind, "shape": np.shape(values), "data_offsets": [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


def converted(folder, kind="BF16"):
    contents = {
        "config.json": json.dumps(CONFIG).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "chat_template.jinja": "{# ── #}".encode(),
        "1.safetensors": shard("model.layers.0.self_attn.q_proj.weight", [[row] * 8 for row in range(8)], kind),
        "2.safetensors": shard("model.norm.weight", [-1.5] * 8, kind),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    convert({name: folder / name for name in contents}, "llama-bpe", folder / "out.gguf")
    return gguf.GGUFReader(folder / "out.gguf")


def test_shards_become_one_file_in_llama_cpps_layout(tmp_path):
    reader = converted(tmp_path)
    tensors = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    assert tensors["blk.0.attn_q.weight"][:, 0].tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
    assert tensors["output_norm.weight"].tolist() == [-1.5] * 8
    kinds = [gguf.TokenType(kind).name for kind in reader.fields["tokenizer.ggml.token_type"].contents()]
    assert kinds == ["NORMAL", "NORMAL", "CONTROL", "USER_DEFINED"]
    assert reader.fields["tokenizer.ggml.merges"].contents() == ["a b"]
    assert reader.fields["tokenizer.chat_template"].contents() == "{# ── #}"


def test_other_number_formats_are_refused(tmp_path):
    with pytest.raises(PlanloopError, match="F16"):
        converted(tmp_path, "F16")


def test_the_real_model_is_fetched_and_quantised():
    cache = Settings().cache
    path = install((SMOLLM2_135M,), cache).path(cache)
    with path.open("rb") as file:
        assert file.read(4) == b"GGUF"
    assert 8.5 / 8 * 134e6 < path.stat().st_size < 8.5 / 8 * 140e6
    assert not path.with_suffix(".partial").exists()

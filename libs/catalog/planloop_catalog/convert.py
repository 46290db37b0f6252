"""Turns a Llama-style safetensors model into a quantised GGUF file, one tensor in memory at a time."""

import ctypes
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray

from planloop_catalog.models import Quantisation
from planloop_contracts.base import PlanloopError

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_QUANTISING_BYTES = 256 * 2**20


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    path: Path
    offset: int

    def read(self, config: dict[str, Any]) -> NDArray[Any]:
        """Matrices stay bf16, which numpy holds as 16-bit integers. llama.cpp wants vectors as f32."""
        values = np.fromfile(self.path, "<u2", prod(self.shape), offset=self.offset).reshape(self.shape)
        if len(self.shape) == 1:
            return (values.astype(np.uint32) << 16).view(np.float32)
        if self.name.endswith("q_proj.weight"):
            return _interleave_rotary_halves(values, config["num_attention_heads"])
        if self.name.endswith("k_proj.weight"):
            return _interleave_rotary_halves(values, config["num_key_value_heads"])
        return values


def convert(files: Mapping[str, Path], pre_tokenizer: str, target: Path) -> None:
    """`files` holds the repository's files by name."""
    config = json.loads(files["config.json"].read_bytes())
    architecture = _ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = [tensor for name, path in files.items() if name.endswith(".safetensors") for tensor in _tensors(path)]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        _describe_model(writer, config)
        _describe_tokenizer(writer, files, config, pre_tokenizer)
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight",))
            if name is None:
                raise PlanloopError("bad_model", f"cannot convert the tensor {tensor.name}: use a .gguf file")
            kind = gguf.GGMLQuantizationType.F32 if len(tensor.shape) == 1 else gguf.GGMLQuantizationType.BF16
            size = prod(tensor.shape) * gguf.GGML_QUANT_SIZES[kind][1]
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(tensor.read(config))
    finally:
        writer.close()


def quantise(source: Path, quantisation: Quantisation, target: Path) -> None:
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = gguf.LlamaFileType[f"MOSTLY_{quantisation}"]
    options.max_buf_size = _QUANTISING_BYTES
    if llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(options)):
        raise PlanloopError("install_failed", f"could not quantise {source}: check the free memory and disk space")


def _tensors(path: Path) -> list[_Tensor]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    if kinds := {entry["dtype"] for entry in header.values()} - {"BF16"}:
        raise PlanloopError("bad_model", f"cannot convert {', '.join(sorted(kinds))} weights: use a .gguf file")
    return [_Tensor(name, tuple(at["shape"]), path, start + at["data_offsets"][0]) for name, at in header.items()]


def _interleave_rotary_halves(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """llama.cpp rotates neighbouring rows of a head, where the source pairs its first half with its second."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, files: Mapping[str, Path], config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = json.loads(files["tokenizer.json"].read_bytes())
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([int(kind) for kind in kinds])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := files.get("chat_template.jinja"):
        writer.add_chat_template(template.read_text(encoding="utf-8"))
    else:
        writer.add_chat_template(json.loads(files["tokenizer_config.json"].read_bytes())["chat_template"])

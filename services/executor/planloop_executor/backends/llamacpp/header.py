"""What a GGUF file says of its model, read without loading the weights."""

import ctypes
from pathlib import Path

import llama_cpp

from planloop_executor.backends.llamacpp.budget import ModelSize
from planloop_executor.backends.llamacpp.engine import open_model

_BYTES_PER_VALUE = 2


def read_size(path: Path, context_tokens: int) -> ModelSize:
    model = open_model(path, weights=False)

    def entry(key: str) -> str:
        value = ctypes.create_string_buffer(256)
        llama_cpp.llama_model_meta_val_str(model, key.encode(), value, len(value))
        return value.value.decode(errors="replace")

    try:
        attention = f"{entry('general.architecture')}.attention"
        head = llama_cpp.llama_model_n_embd(model) // max(1, llama_cpp.llama_model_n_head(model))
        values = sum(int(entry(f"{attention}.{part}_length") or head) for part in ("key", "value"))
        layers = llama_cpp.llama_model_n_layer(model)
        token_bytes = layers * llama_cpp.llama_model_n_head_kv(model) * values * _BYTES_PER_VALUE
        context_tokens = min(context_tokens, llama_cpp.llama_model_n_ctx_train(model) or context_tokens)
        return ModelSize(
            gb=(llama_cpp.llama_model_size(model) + token_bytes * context_tokens) / 1e9,
            context_tokens=context_tokens,
            billions=round(llama_cpp.llama_model_n_params(model) / 1e9, 3),
            offloadable_layers=layers + 1 if llama_cpp.llama_supports_gpu_offload() else 0,
        )
    finally:
        llama_cpp.llama_model_free(model)

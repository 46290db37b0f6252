"""The list of models, and where each is cached."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from planloop_contracts.base import PlanloopError

Quantisation = Literal["Q4_0", "Q4_K_M", "Q8_0"]


@dataclass(frozen=True)
class CatalogModel:
    name: str
    repository: str
    files: tuple[str, ...]
    """One GGUF file, or all that a conversion from safetensors reads."""
    quantisation: Quantisation
    pre_tokenizer: str | None = None
    """llama.cpp's name for how the model splits words. Only a model that needs converting has one."""

    def path(self, cache: Path) -> Path:
        return cache / "models" / f"{self.name}.{self.quantisation}.gguf"


_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")

QWEN3_4B = CatalogModel(
    name="qwen3-4b",
    repository="unsloth/Qwen3-4B-Instruct-2507-GGUF",
    files=("Qwen3-4B-Instruct-2507-Q4_K_M.gguf",),
    quantisation="Q4_K_M",
)
SMOLLM3_3B = CatalogModel(
    name="smollm3-3b",
    repository="HuggingFaceTB/SmolLM3-3B",
    files=(
        *_DESCRIPTIONS,
        "chat_template.jinja",
        "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors",
    ),
    quantisation="Q4_0",
    pre_tokenizer="llama-bpe",
)
SMOLLM2_1_7B = CatalogModel(
    name="smollm2-1.7b",
    repository="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    files=(*_DESCRIPTIONS, "model.safetensors"),
    quantisation="Q4_0",
    pre_tokenizer="smollm",
)
SMOLLM2_135M = CatalogModel(
    name="smollm2-135m",
    repository="HuggingFaceTB/SmolLM2-135M-Instruct",
    files=(*_DESCRIPTIONS, "model.safetensors"),
    quantisation="Q8_0",
    pre_tokenizer="smollm",
)

MODELS = (QWEN3_4B, SMOLLM3_3B, SMOLLM2_1_7B, SMOLLM2_135M)
DEFAULTS = (QWEN3_4B, SMOLLM3_3B)
"""The models that can plan, best first."""


def find_model(name: str) -> CatalogModel:
    """Takes a catalog name or a repository id, in any case."""
    for model in MODELS:
        if name.strip().lower() in (model.name, model.repository.lower()):
            return model
    names = ", ".join(model.name for model in MODELS)
    raise PlanloopError("unknown_model", f"the catalog has no model {name!r}: name one of {names}, or a .gguf file")


def first_cached(choices: tuple[CatalogModel, ...], cache: Path) -> CatalogModel | None:
    return next((model for model in choices if model.path(cache).is_file()), None)

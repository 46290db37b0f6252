"""SmolLM2-135M as a folder for onnxruntime-genai, written from its safetensors with onnx and numpy alone."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
from filelock import FileLock
from onnx import TensorProto, helper, numpy_helper, parser, save_model

from planloop_catalog.convert import _tensors
from planloop_catalog.download import download, list_files
from planloop_catalog.models import SMOLLM2_135M
from planloop_runtime.settings import Settings

NAME = "smollm2-135m-onnx"


def tiny_onnx_model():
    folder = Settings().cache / "test-models" / NAME
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            scratch = folder.with_suffix(".partial")
            (scratch / NAME).mkdir(parents=True, exist_ok=True)
            files = list_files(SMOLLM2_135M)
            download(SMOLLM2_135M, files, scratch, lambda _: None)
            _export({file.name: file.path(scratch) for file in files}, scratch / NAME)
            (scratch / NAME).rename(folder)
            shutil.rmtree(scratch)
    return folder


def variant(folder, change=lambda description: None):
    """Fills a folder with links to that model's files, and a genai_config.json that `change` has edited."""
    source = tiny_onnx_model()
    shutil.copytree(source, folder, copy_function=os.symlink, dirs_exist_ok=True)
    (folder / "genai_config.json").unlink()
    description = json.loads((source / "genai_config.json").read_bytes())
    change(description)
    (folder / "genai_config.json").write_text(json.dumps(description))
    return folder


def _export(files, folder):
    config = json.loads(files["config.json"].read_bytes())
    config["head_size"] = config["hidden_size"] // config["num_attention_heads"]
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(files[name], folder / name)
    (folder / "genai_config.json").write_text(json.dumps(_description(config), indent=2))
    (folder / "model.onnx.data").unlink(missing_ok=True)
    model = _Llama(config, files["model.safetensors"]).model()
    save_model(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")


def _description(config):
    decoder = {key: config[key] for key in ("head_size", "hidden_size")}
    decoder |= {key: config[key] for key in ("num_attention_heads", "num_hidden_layers", "num_key_value_heads")}
    decoder |= {"filename": "model.onnx", "session_options": {"provider_options": []}}
    model = {key: config[key] for key in ("bos_token_id", "eos_token_id", "pad_token_id", "vocab_size")}
    model |= {"type": "llama", "context_length": config["max_position_embeddings"], "decoder": decoder}
    return {"model": model, "search": {"past_present_share_buffer": True}}


class _Llama:
    """Inputs and outputs have the names that genai expects by default."""

    def __init__(self, config, weights):
        self.config = config
        self.tensors = {tensor.name: tensor for tensor in _tensors(weights)}
        self.nodes, self.constants = [], []

    def model(self):
        config, layers = self.config, range(self.config["num_hidden_layers"])
        size = config["head_size"]
        angles = np.outer(range(config["max_position_embeddings"]), config["rope_theta"] ** -(np.r_[:size:2] / size))
        rotation = [self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
        one = self.constant(np.array([1]))
        length = self.node("ReduceSum", "attention_mask", one, keepdims=0)
        width = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1)))
        lengths = [self.node("Cast", each, to=TensorProto.INT32) for each in (self.node("Sub", length, one), width)]
        embeddings = self.weights("model.embed_tokens")
        hidden = self.node("Gather", self.constant(embeddings), "input_ids")
        for layer in layers:
            hidden = self.feed_forward(layer, self.attend(layer, hidden, [*lengths, *rotation]))
        self.node("MatMul", self.norm(hidden, "model.norm"), self.constant(embeddings.T), outputs=["logits"])

        value = helper.make_tensor_value_info
        inputs = [value(name, TensorProto.INT64, ["batch", name]) for name in ("input_ids", "attention_mask")]
        outputs = [value("logits", TensorProto.FLOAT, ["batch", "input_ids", config["vocab_size"]])]
        for values, stem in ((inputs, "past_key_values"), (outputs, "present")):
            shape = ["batch", config["num_key_value_heads"], stem, size]
            values += [value(name, TensorProto.FLOAT, shape) for layer in layers for name in _cache(stem, layer)]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def attend(self, layer, hidden, positions):
        name = f"model.layers.{layer}"
        normal = self.norm(hidden, f"{name}.input_layernorm")
        attended = self.node(
            "GroupQueryAttention",
            *(self.project(normal, f"{name}.self_attn.{part}_proj") for part in "qkv"),
            *_cache("past_key_values", layer),
            *positions,
            outputs=[f"attended.{layer}", *_cache("present", layer)],
            domain="com.microsoft",
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self.node("Add", hidden, self.project(attended, f"{name}.self_attn.o_proj"))

    def feed_forward(self, layer, hidden):
        name = f"model.layers.{layer}"
        normal = self.norm(hidden, f"{name}.post_attention_layernorm")
        gate, up = (self.project(normal, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
        gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
        return self.node("Add", hidden, self.project(gated, f"{name}.mlp.down_proj"))

    def norm(self, hidden, name):
        scale = self.constant(self.weights(name))
        return self.node("SimplifiedLayerNormalization", hidden, scale, epsilon=self.config["rms_norm_eps"])

    def project(self, hidden, name):
        return self.node("MatMul", hidden, self.constant(self.weights(name).T))

    def weights(self, name):
        tensor = self.tensors[f"{name}.weight"]
        halves = np.memmap(tensor.path, "<u2", "r", tensor.offset, tensor.shape)
        return (halves.astype(np.uint32) << 16).view(np.float32)

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"constant.{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator, *inputs, outputs=None, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, outputs or [f"value.{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]


def _cache(stem, layer):
    return [f"{stem}.{layer}.key", f"{stem}.{layer}.value"]


# One step of it has a fixed shape, which QNN can take. The rest is left to the CPU, as in a real model for the NPU.
_TOY = """
<ir_version: 10, opset_import: ["": 21]>
toy (int64[batch, length] input_ids) => (float[batch, length, 49152] logits)
<int64[1] last = {-1}, int64[2] single = {1, 1}, int64[1] tokens = {49152}, float[1, 2] weights = {1, 2}>
{
    token = Gather <axis = 1> (input_ids, last)
    fixed = Reshape (token, single)
    number = Cast <to = 1> (fixed)
    product = MatMul (number, weights)
    score = ReduceMax (product, last)
    size = Shape (input_ids)
    shape = Concat <axis = 0> (size, tokens)
    zeros = ConstantOfShape (shape)
    logits = Add (zeros, score)
}
"""


def toy_for_qnn(folder, *, compiled, pipeline, options=None):
    """A model that asks for the QNN provider and scores every token alike, so that only a schema makes it speak."""

    def change(description):
        model, decoder = description["model"], description["model"]["decoder"]
        graph = {
            "filename": "toy_ctx.onnx" if compiled else "toy.onnx",
            "session_options": {"provider_options": [{"qnn": options or {"backend_type": "htp"}}]},
        }
        stages = {"pipeline": [{"layers": graph | {"inputs": ["input_ids"], "outputs": ["logits"]}}]}
        del decoder["filename"]
        decoder |= {"num_hidden_layers": 0} | (stages if pipeline else graph)
        model["type"] = "decoder-pipeline" if pipeline else "llama"
        description["search"] = {}

    variant(folder, change)
    save_model(parser.parse_model(_TOY), folder / "toy.onnx")
    if compiled:
        subprocess.run([sys.executable, "-c", _COMPILE, folder / "toy.onnx"], check=True)
    return folder


_COMPILE = """
import sys
from planloop_catalog.qnn.runtime import import_libraries
ort, _, qnn = import_libraries()
ort.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
options = ort.SessionOptions()
devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
options.add_provider_for_devices(devices[:1], {"backend_type": "htp"})
options.add_session_config_entry("ep.context_enable", "1")
ort.InferenceSession(sys.argv[1], options)
"""

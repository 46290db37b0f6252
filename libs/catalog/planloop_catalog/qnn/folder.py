"""What an ONNX model's folder holds and asks for. Nothing here needs the qnn extra."""

import json
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import PositiveInt, ValidationError

from planloop_contracts.base import Message, PlanloopError, describe_invalid
from planloop_contracts.inference import Device

DESCRIPTION = "genai_config.json"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_WEIGHTS_SUFFIXES = (".onnx", ".data", ".onnx_data", ".bin", ".dlc")
_LFS_POINTER = b"version https://git-lfs"
_QNN_BACKENDS: dict[str, Device] = {"htp": "npu", "gpu": "gpu"}


class _Session(Message):
    provider_options: list[dict[str, dict[str, Any]]] = []


class _Stage(Message):
    filename: str
    session_options: _Session | None = None


class _Window(Message):
    window_size: PositiveInt = 1
    slide_inputs: bool = True


class _Decoder(Message):
    filename: str = ""
    session_options: _Session = _Session()
    pipeline: list[dict[str, _Stage]] | dict[str, _Stage] = []
    sliding_window: _Window = _Window()


class _Model(Message):
    context_length: PositiveInt
    vocab_size: PositiveInt
    decoder: _Decoder


class _Description(Message):
    model: _Model


@dataclass(frozen=True)
class Graph:
    path: Path
    stage: str | None
    """Its name in the pipeline, if it has session options of its own."""
    qnn_target: Device | None
    """What it asks the QNN provider to run it on, if it asks for that provider."""


@dataclass(frozen=True)
class OnnxFolder:
    path: Path
    graphs: tuple[Graph, ...]
    context_tokens: int
    vocabulary_size: int
    prompt_block: int
    """A graph of fixed shape reads a prompt padded to a multiple of this."""

    @property
    def qnn_graphs(self) -> list[Graph]:
        return [graph for graph in self.graphs if graph.qnn_target]

    def device(self, listed: list[Device]) -> Device:
        """Given the devices that the QNN provider lists. Without an NPU, its HTP backend imitates one on the CPU."""
        asked = {graph.qnn_target for graph in self.qnn_graphs}
        return next((device for device in _QNN_BACKENDS.values() if device in asked and device in listed), "cpu")

    def weights(self) -> list[Path]:
        folders = {graph.path.parent for graph in self.graphs}
        return sorted(file for folder in folders for file in folder.iterdir() if file.suffix in _WEIGHTS_SUFFIXES)


def folder_path(model: str, home: Path) -> Path:
    return home / Path(model).expanduser()


def read_folder(path: Path) -> OnnxFolder:
    """Raises what can be seen to be wrong without loading the model."""
    try:
        if not (path / DESCRIPTION).is_file():
            raise _no_model(path)
        model = _Description.model_validate_json((path / DESCRIPTION).read_bytes()).model
        window = model.decoder.sliding_window
        block = window.window_size if window.slide_inputs else 1
        folder = OnnxFolder(path, _graphs(path, model.decoder), model.context_length, model.vocab_size, block)
        for file in [*(path / name for name in _TOKENIZER_FILES), *(graph.path for graph in folder.graphs)]:
            if not file.is_file():
                raise damaged(path, f"{file.name} is missing")
        for file in folder.weights():
            with file.open("rb") as content:
                if content.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise unusable(path, f"{file.name} is only a Git LFS pointer", "Run `git lfs pull` there")
    except ValidationError as error:
        raise damaged(path, f"{DESCRIPTION} describes no language model ({describe_invalid(error)})") from None
    except OSError as error:
        remedy = "Check that the folder is whole and that you may read it"
        raise unusable(path, f"{error.filename} cannot be read ({error.strerror})", remedy) from None
    return folder


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise damaged(file.parent, f"{file.name} is cut short or damaged") from None


def unusable(path: Path, cause: str, remedy: str) -> PlanloopError:
    return PlanloopError("bad_model", f"cannot use the model {path}: {cause}. {remedy}")


def damaged(path: Path, cause: str) -> PlanloopError:
    return unusable(path, cause, "Copy or download the whole folder again")


def _no_model(path: Path) -> PlanloopError:
    if not path.is_dir():
        cause = "is a file" if path.exists() else "does not exist"
    else:
        # A published repository often holds a folder for each kind of hardware.
        inner = sorted(file.parent for depth in (1, 2) for file in path.glob("*/" * depth + DESCRIPTION))
        cause = f"has no {DESCRIPTION}" + (f", though {inner[0]} has" if inner else "")
    return PlanloopError(
        "no_model", f"{path} {cause}: set the executor's `model` to the folder of a model made for onnxruntime-genai"
    )


def _graphs(path: Path, decoder: _Decoder) -> tuple[Graph, ...]:
    groups = decoder.pipeline if isinstance(decoder.pipeline, list) else [decoder.pipeline]
    stages = {name: stage for group in groups for name, stage in group.items()}
    return tuple(
        Graph(
            path / stage.filename,
            name if stage.session_options else None,
            _qnn_target(path, stage.session_options or decoder.session_options),
        )
        for name, stage in (stages or {"": _Stage(filename=decoder.filename or "model.onnx")}).items()
    )


def _qnn_target(path: Path, session: _Session) -> Device | None:
    providers = {name.lower(): options for entry in session.provider_options for name, options in entry.items()}
    if others := providers.keys() - {"qnn", "cpu"}:
        raise unusable(path, f"it was made for the {min(others)} provider", "Use its build for QNN or for the CPU")
    if (options := providers.get("qnn")) is None:
        return None
    library = PureWindowsPath(str(options.get("backend_path", ""))).stem.lower().rpartition("qnn")[2]
    hardware = str(options.get("device_filtering_options", {}).get("hardware_device_type", "npu")).lower()
    backend = str(options.get("backend_type") or library or hardware.replace("npu", "htp")).lower()
    return _QNN_BACKENDS.get(backend, "cpu")

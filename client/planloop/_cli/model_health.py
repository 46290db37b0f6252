"""What is wrong with the running model executors and the model files, if anything."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from planloop._stack import control
from planloop_catalog.models import INSTALLABLE, find_model
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import Settings

if TYPE_CHECKING:
    from planloop_contracts.fleet import Heartbeat

GET_EXTRA = 'install planloop with its `llamacpp` extra (in a clone, `pip install ".[llamacpp]"`)'


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    """For a fault, with the remedy."""


def has_extra() -> bool:
    return all(map(find_spec, ("llama_cpp", "gguf", "huggingface_hub")))


def fleet(settings: Settings) -> tuple[list["Heartbeat"], list[str]]:
    """The heartbeats of the running stack, and the names of its model executors that sent none."""
    if not (info := control.stack_info(settings)):
        return [], []
    from planloop._stack.probes import heartbeats

    beats = heartbeats(info.nats_url)
    silent = sorted({service.name for service in info.services} - {beat.service for beat in beats})
    return beats, [name for name in silent if name.startswith("executor-") and not name.startswith("executor-tools")]


def executor_findings(settings: Settings) -> Iterator[Finding]:
    try:
        beats, silent = fleet(settings)
    except PlanloopError as error:
        yield Finding("stack", False, error.message)
        return
    for beat in beats:
        if status := beat.inference:
            offers = f"offers {', '.join(model.name for model in status.models) or 'no model'}"
            doing = status.activity or (f"has loaded {', '.join(status.loaded)}" if status.loaded else offers)
            yield Finding(f"{beat.service}@{beat.node}", not status.problem, status.problem or doing)
            yield from (Finding(name, False, cause) for name, cause in status.unusable.items() if not status.problem)
    for name in silent:
        yield Finding(f"{name}@{settings.node}", False, f"does not answer: see `planloop logs {name}`")


def cache_findings(settings: Settings, report: Callable[[str], None]) -> Iterator[Finding]:
    from planloop_catalog.cache import state_of

    for model in INSTALLABLE:
        state, command = state_of(model, settings.cache), f"`planloop models install {model.name}`"
        if state == "installed":
            yield _file_finding(model.name, model.path(settings.cache), f"{command} replaces it", report)
        elif state == "installing":
            yield Finding(model.name, True, "is being installed")
        elif state == "partial":
            remedy = f"{command} finishes it, and `planloop models remove {model.name}` discards it"
            yield Finding(model.name, False, f"is only partly downloaded: {remedy}")


def configured_findings(settings: Settings, report: Callable[[str], None]) -> Iterator[Finding]:
    """What config.yaml names for this machine's llamacpp executors, running or not."""
    configs = [config for config in settings.executors or () if config.backend == "llamacpp"]
    names = {name for config in configs for name in config.models or [config.model or ""]}
    if names and not has_extra():
        yield Finding("llamacpp", False, f"is configured, but cannot run: {GET_EXTRA}")
    for name in sorted(names - {""}):
        if name.lower().endswith(".gguf"):
            path = settings.home / Path(name).expanduser()
            yield _file_finding(path.stem, path, "Replace it, or correct the executor's `model` in config.yaml", report)
            continue
        try:
            find_model(name)
        except PlanloopError as error:
            yield Finding(name, False, error.message)


def _file_finding(name: str, path: Path, remedy: str, report: Callable[[str], None]) -> Finding:
    from planloop_catalog.cache import find_damage

    report(f"checking {name}")
    damage = find_damage(path)
    return Finding(name, not damage, f"cannot use {path}: {damage}. {remedy}" if damage else f"{path} is whole")

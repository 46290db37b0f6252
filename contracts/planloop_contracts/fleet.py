"""What each process says about itself."""

from collections.abc import Iterable

from planloop_contracts.base import Message
from planloop_contracts.disabled import refusal_of
from planloop_contracts.inference import ModelInfo, Reach
from planloop_contracts.plan import Engine
from planloop_contracts.tools import ToolSpec


class ModelStatus(Message):
    models: list[ModelInfo] = []
    """Best first. A model that is fetched on first use counts."""
    loaded: list[str] = []
    position: int = 0
    """Of its executor in the setting `executors`."""
    activity: str | None = None
    """For people: a download, a conversion or a load that is under way."""
    problem: str | None = None
    """Why it cannot answer calls, with the remedy."""
    unusable: dict[str, str] = {}
    """The same for single models, which are then not among `models`."""


class Heartbeat(Message):
    id: str
    """One process, from its start to its end."""
    service: str
    node: str
    pid: int
    backend: str | None = None
    queues: dict[str, int] = {}
    """The work queues that it pulls from, and its slots for each."""
    pool: str | None = None
    tools: list[ToolSpec] = []
    inference: ModelStatus | None = None
    model_slots: int = 0
    model_calls: int = 0
    http_url: str | None = None
    warnings: list[str] = []
    """What it cannot do on its node, each with the remedy."""
    leaving: bool = False


class RollCall(Message):
    """Asks every process for a heartbeat now."""


def models_for(members: Iterable[Heartbeat], engine: Engine, reach: Reach) -> list[tuple[Heartbeat, ModelInfo]]:
    """The models that may answer a call under this pin."""
    return [
        (member, model)
        for member in members
        if member.inference and not member.inference.problem
        if not refusal_of(member.backend, reach.disabled)
        if engine.backend in (None, member.backend) and engine.node in (None, member.node)
        for model in member.inference.models
        if engine.model in (None, model.name) and model.tier in reach.tiers
        if reach.download_bytes is None or model.download_bytes <= reach.download_bytes
    ]

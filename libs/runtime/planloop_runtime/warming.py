"""Has the built-in backend read the fixed beginnings of prompts ahead of need, while a person types or decides."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from uuid import uuid4

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import WarmUp
from planloop_contracts.inference import ChatMessage, Generation, ModelCall, Reach, Role, tiers_up_to
from planloop_contracts.jobs import ModelTerms
from planloop_runtime.allowance import Allowance
from planloop_runtime.inference.client import DEFAULT_CONTEXT_TOKENS, Model, ModelClient, OnText, Reply
from planloop_runtime.inference.profiles import profile_for
from planloop_runtime.inference.ranking import Candidate
from planloop_runtime.inference.stream import ReplyStream
from planloop_runtime.service import Service

log = logging.getLogger(__name__)
_FLEET_WAIT_SECONDS = 10

Warm = Callable[[WarmUp, Model], Awaitable[None]]


def serve_warm_ups(service: Service, role: Role, warm: Warm, use_versions: Callable[[], Awaitable[None]]) -> None:
    """`warm` asks the model as it would for a task. The model only reads the prefix, and nothing is recorded."""
    client = ModelClient(service.bus, service.fleet, service.settings)
    latest: asyncio.Queue[WarmUp] = asyncio.Queue(1)

    async def hear(request: WarmUp) -> None:
        if latest.full():
            latest.get_nowait()
        latest.put_nowait(request)

    async def warm_forever() -> None:
        while True:
            request = await latest.get()
            try:
                if model := await _reader(service, client, role):
                    await use_versions()
                    await warm(request, model)
            except PlanloopError as error:
                log.debug("stopped warming the model: %s", error.message)
            except Exception:
                log.exception("could not warm the model")

    service.subscribe(subjects.WARM_UP, WarmUp, hear)
    service.keep_running(warm_forever)


async def _reader(service: Service, client: ModelClient, role: Role) -> Model | None:
    """The model that the role would call, if it keeps prefixes and needs no download."""
    settings, members = service.settings, service.fleet.members.values()
    for _ in range(_FLEET_WAIT_SECONDS):  # A shell asks as soon as it has started the stack.
        if any(member.inference for member in members) and any(member.tools for member in members):
            break
        await asyncio.sleep(1)
    if not any(member.backend == "llamacpp" for member in members):
        return None
    await client.refresh_outcomes()
    reach = Reach(tiers_up_to(settings.model_tier), None, tuple(settings.roles.items()), tuple(settings.disabled))
    choices = client.routing(ModelTerms(reach=reach)).order_for_call(role)
    if not choices or (first := choices[0].candidate).member.backend != "llamacpp" or first.model.download_bytes:
        return None
    window = first.model.context_tokens or DEFAULT_CONTEXT_TOKENS
    return Model(partial(_read, service, first), True, window, profile_for(first, role, window, settings))


async def _read(
    service: Service, candidate: Candidate, generation: Generation, role: Role, _version: str, _on_text: OnText | None
) -> Reply:
    """Sends the prompt without its last message, and asks for no tokens."""
    messages = [*generation.messages[:-1], ChatMessage(role="user", content="?")]
    call = ModelCall(
        id=uuid4().hex,
        task_id="",
        role=role,
        model=candidate.model.name,
        generation=Generation(messages=messages, max_tokens=0, thinking_tokens=generation.thinking_tokens),
        background=True,
        download_bytes=0,
        seconds=service.settings.model_call_seconds,
    )
    await ReplyStream(service.bus, candidate.member.id, call, None, None).receive(Allowance(None))
    return Reply("")

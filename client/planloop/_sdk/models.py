"""The models that the executors offer, ranked as the next call would rank them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import get_args

from nats.errors import Error as NatsError

from planloop._sdk.link import Link
from planloop_contracts import subjects
from planloop_contracts.base import Message
from planloop_contracts.endpoints import Nothing
from planloop_contracts.fleet import Heartbeat, WarmUp
from planloop_contracts.inference import Device, Reach, Role, Tier, tiers_up_to
from planloop_contracts.outcomes import GET_OUTCOMES, RoleOutcomes
from planloop_contracts.plan import Engine
from planloop_contracts.task import Task
from planloop_runtime.fleet import roll_call
from planloop_runtime.inference.breaker import Breaker
from planloop_runtime.inference.profiles import base_profile
from planloop_runtime.inference.ranking import Candidate
from planloop_runtime.inference.routing import Routing, candidates_among
from planloop_workspace.selection import Selection

_ROLL_CALL_SECONDS = 0.5
_FILES_SAMPLED = 5000
_LONGEST_SUFFIX = 8


class RankedModel(Message):
    role: Role
    rank: int | None
    """From 1. Null for a model that no call would try now."""
    engine: str
    executor: str
    tier: Tier
    device: Device | None
    billions: float
    profile: str
    score: float
    reliability: float
    outcomes: RoleOutcomes
    reason: str


class Models:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def fleet(self) -> list[Heartbeat]:
        return sorted(await roll_call(self._link.bus, _ROLL_CALL_SECONDS), key=lambda beat: (beat.node, beat.service))

    async def warm_up(self, about: str | Path | Task | None = None) -> None:
        """Has an idle built-in model load, and read the instructions that it is likely to need. Returns at once.

        `about` is the workspace of a goal that is being typed, if it has one, a task that waits for approval, or an
        ended task that may be followed up.
        """
        if isinstance(about, Task) and about.status.ended:
            own = [*about.attached, *(change.path for change in about.files if change.after)]
            folder = about.folder.path if about.folder else None
            request = WarmUp(suffixes=await asyncio.to_thread(_suffixes_in, folder, own))
        elif isinstance(about, Task):
            request = WarmUp(tools=[step.tool for step in about.steps if step.tool and not step.attempts])
        else:
            request = WarmUp(suffixes=await asyncio.to_thread(_suffixes_in, about))
        with suppress(NatsError):
            await self._link.bus.publish(subjects.WARM_UP, request)
            # The caller may be about to block on a terminal.
            await self._link.bus.client.flush()

    async def rank(self, role: Role | None = None, *, among: list[Heartbeat] | None = None) -> list[RankedModel]:
        """`among` spares the roll call to a caller that already knows the fleet."""
        members = await self.fleet() if among is None else among
        settings = self._link.settings
        outcomes = (await self._link.ask(GET_OUTCOMES, Nothing())).models
        reach = Reach(tiers_up_to(settings.model_tier), pins=tuple(settings.roles.items()))
        usable = candidates_among(members, Engine(), reach, outcomes)
        routing, keys = Routing(usable, reach, Breaker(settings.model_rest_seconds)), {each.key for each in usable}
        problems = {member.id: member.inference.problem for member in members if member.inference}
        offered = candidates_among(map(_as_if_well, members), Engine(), Reach(get_args(Tier)), outcomes)

        def entry(role: Role, rank: int | None, candidate: Candidate, reason: str) -> RankedModel:
            return RankedModel(
                role=role,
                rank=rank,
                engine=f"{candidate.member.backend}/{candidate.model.name}",
                executor=candidate.key[0],
                tier=candidate.model.tier,
                device=candidate.model.device,
                billions=round(candidate.billions, 2),
                profile=base_profile(candidate, role, settings).name,
                score=round(routing.score(candidate, role), 3),
                reliability=round(candidate.reliability, 3),
                outcomes=candidate.results(role),
                reason=reason,
            )

        ranked = []
        for each in [role] if role else get_args(Role):
            choices = enumerate(routing.ranking(each), 1)
            ranked += [entry(each, rank, choice.candidate, choice.reason) for rank, choice in choices]
            ranked += [
                entry(each, None, other, problems[other.member.id] or "the setting model_tier does not allow it")
                for other in offered
                if other.key not in keys
            ]
        return ranked


def _suffixes_in(folder: str | Path | None, more: Sequence[str] = ()) -> list[str]:
    paths = list(more)
    # Submitting the goal says what is wrong with its folder.
    with suppress(OSError, ValueError, RuntimeError):
        paths += islice(Selection(Path(folder).expanduser().resolve()).everything(), _FILES_SAMPLED) if folder else ()
    suffixes = {Path(path).suffix.lower() for path in paths}
    return sorted(suffix if suffix[1:].isalnum() and len(suffix) <= _LONGEST_SUFFIX else "" for suffix in suffixes)


def _as_if_well(member: Heartbeat) -> Heartbeat:
    return member.model_copy(
        update={"inference": member.inference and member.inference.model_copy(update={"problem": None})}
    )

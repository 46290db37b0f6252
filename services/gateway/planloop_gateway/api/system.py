"""The processes and their models, the logs, and the settings in force."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, JsonValue

from planloop._sdk.models import RankedModel
from planloop._stack.control import hide_password
from planloop._stack.layout import Layout
from planloop._stack.logs import last_lines
from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import Heartbeat
from planloop_contracts.references import secrets_in
from planloop_gateway.api.routing import api_router
from planloop_gateway.callers import Admin, Viewer
from planloop_runtime.settings import Settings

router = api_router("system")
_HIDDEN = "**********"
_MAY_HOLD_SECRETS = ("notify_command", "env", "headers", "args")


class Log(BaseModel):
    name: str
    lines: list[str]


class Setting(BaseModel):
    name: str
    value: JsonValue
    is_default: bool


@router.get("/fleet")
async def list_fleet(caller: Viewer) -> list[Heartbeat]:
    """Each live process, with its models, tools, installs and warnings."""
    return caller.gateway.members


@router.get("/ranking")
async def rank_models(caller: Viewer) -> list[RankedModel]:
    """For each role, the models in the order in which the next call would try them."""
    return await caller.client.models._rank_among(caller.gateway.members)


@router.get("/logs")
async def list_logs(caller: Admin) -> list[str]:
    """The logs of the local stack in the gateway's home."""
    return sorted(path.stem for path in Layout(caller.settings.home).logs.glob("*.log"))


@router.get("/logs/{name}")
async def read_log(caller: Admin, name: str, lines: Annotated[int, Query(ge=1, le=5000)] = 200) -> Log:
    if name not in await list_logs(caller):
        raise PlanloopError("not_found", f"name: there is no log {name[:100]!r}")
    end = await asyncio.to_thread(last_lines, Layout(caller.settings.home).log(name), lines)
    return Log(name=name, lines=[hide_password(line[:2000]) for line in end])


@router.get("/settings")
async def list_settings(caller: Admin) -> list[Setting]:
    """As the gateway read them at its start, without secrets."""
    values, defaults = caller.settings.model_dump(mode="json"), Settings.model_construct().model_dump(mode="json")
    values |= caller.settings.model_dump(mode="json", include={"executors", "mcp_servers"}, exclude_defaults=True)
    return [
        Setting(name=name, value=_without_secrets(value, name in _MAY_HOLD_SECRETS), is_default=value == defaults[name])
        for name, value in sorted(values.items())
    ]


def _without_secrets(value: Any, suspect: bool) -> JsonValue:
    """Where people paste keys among other text, only a reference to a stored secret is shown."""
    if isinstance(value, dict):
        return {key: _without_secrets(inner, suspect or key in _MAY_HOLD_SECRETS) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_secrets(inner, suspect) for inner in value]
    if not isinstance(value, str):
        return value  # type: ignore[no-any-return]
    if suspect and not secrets_in(value):
        return _HIDDEN
    return re.sub(r"\?.+", f"?{_HIDDEN}", hide_password(value)) if "://" in value else value

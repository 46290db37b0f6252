"""Runs the user's `notify_command` for each notification."""

import asyncio
import json
import logging
import os
import subprocess
from contextlib import suppress

from nats.errors import Error as NatsError
from pydantic import ValidationError

from planloop_contracts.events import Fact, Notification
from planloop_runtime.bus import streams
from planloop_runtime.bus.connection import Bus
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
_COMMAND_SECONDS = 8


async def notify_forever(bus: Bus, settings: Settings) -> None:
    """Takes notifications even with no command, so that one that is configured later gets no old news."""

    async def one_at_a_time() -> int:
        return 1

    async for message in streams.pull(bus, streams.FACTS, Notification.TYPE, one_at_a_time):
        with suppress(ValidationError):
            fact = Fact.model_validate_json(message.data)
            if isinstance(fact.data, Notification):
                await notify(settings, fact.subject, fact.data)
        with suppress(NatsError):
            await message.ack()


async def notify(settings: Settings, task_id: str | None, notification: Notification) -> None:
    """What users and models wrote reaches the command as data, and is never part of its command line."""
    if settings.notify_command is None:
        return
    fields = {"task": task_id or "", **notification.model_dump()}
    environment = os.environ | {f"NOTIFY_{name.upper()}": text.replace("\0", "") for name, text in fields.items()}
    try:
        await asyncio.to_thread(
            subprocess.run,
            settings.notify_command,
            shell=True,
            input=f"{json.dumps(fields)}\n".encode(),
            env=environment,
            timeout=_COMMAND_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("notify_command failed: %s", error)

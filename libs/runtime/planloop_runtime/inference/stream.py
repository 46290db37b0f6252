"""One call's reply, as it streams from an executor."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import CallerSignal, CallUpdate, Completion, ModelCall
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus, no_responders
from planloop_runtime.inference.parse import without_reasoning

SIGNAL_SECONDS = 1.0
SILENCE_SECONDS = 8.0
"""After this long without a word, the caller and the executor each take the other for gone."""


class Patience(NamedTuple):
    """How many seconds a running call may go without text."""

    first_text: float
    next_text: float


class ReplyStream:
    def __init__(
        self,
        bus: Bus,
        executor_id: str,
        call: ModelCall,
        patience: Patience | None,
        on_text: Callable[[str], None] | None,
    ) -> None:
        self.call = call
        self.text = ""
        self.completion: Completion | None = None
        self._bus = bus
        self._executor_id = executor_id
        self._on_text = on_text
        self._patience = patience
        self._text_came_at = 0.0
        self._shown = 0
        self._running = Allowance(None)

    @property
    def seconds(self) -> float:
        """Without the wait for a slot."""
        return self._running.spent

    async def receive(self, job_clock: Allowance) -> Completion:
        signals = None
        try:
            async with self._bus.inbox() as (inbox, updates), Allowance(SILENCE_SECONDS) as silence, self._running:
                call = self.call.model_copy(update={"reply_to": inbox})
                await self._bus.publish(subjects.model_calls(self._executor_id), call, reply=inbox)
                signals = asyncio.create_task(self._signal_forever(inbox))
                return await self._follow(updates, silence, job_clock)
        except (NatsError, TimeoutError):
            raise PlanloopError("executor_gone", "the model's executor stopped answering") from None
        finally:
            if signals:
                signals.cancel()
            if self.completion is None:
                await self._signal(cancel=True)

    async def _follow(self, updates: asyncio.Queue[Msg], silence: Allowance, job_clock: Allowance) -> Completion:
        with ExitStack() as waiting_for_slot:
            waiting_for_slot.enter_context(job_clock.paused())
            waiting_for_slot.enter_context(self._running.paused())
            expected = 0
            while self.completion is None:
                message = await updates.get()
                silence.restart()
                if no_responders(message):
                    raise PlanloopError("executor_gone", "the model's executor is gone")
                update = CallUpdate.model_validate_json(await self._bus.read(message))
                if update.index != expected:
                    raise PlanloopError("model_unavailable", "a part of the model's reply was lost")
                if update.error:
                    raise PlanloopError(update.error.code, update.error.message)
                if update.running:
                    waiting_for_slot.close()
                expected += 1
                self._add(update.text)
                self.completion = update.completion
                self._refuse_a_hang(update)
            return self.completion

    def _refuse_a_hang(self, update: CallUpdate) -> None:
        """The executor sends an update every second, with or without text."""
        if update.text or update.completion:
            self._text_came_at = self.seconds
        elif self._patience:
            limit = self._patience.next_text if self.text else self._patience.first_text
            if self.seconds - self._text_came_at > limit:
                message = f"the model wrote nothing for {limit:.0f} s (setting model_silence_seconds)"
                raise PlanloopError("model_timeout", message)

    def _add(self, piece: str) -> None:
        self.text += piece
        if self._on_text and len(visible := without_reasoning(self.text)) > self._shown:
            self._on_text(visible[self._shown :])
            self._shown = len(visible)

    async def _signal_forever(self, inbox: str) -> None:
        """With a reply subject, so that the broker says at once when the executor is gone."""
        while True:
            await asyncio.sleep(SIGNAL_SECONDS)
            await self._signal(cancel=False, reply=inbox)

    async def _signal(self, cancel: bool, reply: str = "") -> None:
        signal = CallerSignal(call_id=self.call.id, cancel=cancel)
        await self._bus.publish(subjects.caller_signals(self._executor_id), signal, reply)

"""How a running step has other tools called for it, each call as a step in the ledger."""

from collections.abc import Mapping

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.tool_calls import CALL_TOOL, ToolCall
from planloop_contracts.tools import ToolSpec
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.jobs import Job
from planloop_runtime.service import Service


class CallFailed(PlanloopError):
    """The call was refused, rejected or failed. The step that made it can go on."""


class ToolCalls:
    def __init__(self, service: Service, job: Job) -> None:
        self._service = service
        self._job = job
        self._taken = 0

    @property
    def tools(self) -> Mapping[str, ToolSpec]:
        """Those of the whole fleet."""
        return {tool.name: tool for member in self._service.fleet.members.values() for tool in member.tools}

    async def call(self, tool: str, args: dict[str, JsonValue]) -> bytes:
        """The wait, for a person too, counts against a limit of its own and not against the step's timeout."""
        patience = Allowance(self._service.settings.call_wait_seconds)
        try:
            with self._job.clock.paused():
                async with patience:
                    return await self._call(tool, args)
        except TimeoutError:
            message = f"its call of {tool} did not end within {patience.seconds:g} s (setting call_wait_seconds)"
            raise PlanloopError("limit_exceeded", message) from None

    async def _call(self, tool: str, args: dict[str, JsonValue]) -> bytes:
        assignment = self._job.assignment
        call = ToolCall(job=assignment.job, attempt=assignment.attempt, number=self._taken, tool=tool, args=args)
        while True:
            try:
                answer = await self._service.bus.request(CALL_TOOL, call)
            except PlanloopError as error:
                if error.code in ("tool_refused", "invalid_plan", "limit_exceeded"):
                    raise CallFailed(error.code, error.message) from None
                raise
            self._taken = call.number + 1
            if answer.error:
                raise CallFailed(answer.error.code, answer.error.message)
            if answer.result:
                return await self._job.blobs.load(answer.result)

"""An executor for a user's own tools."""

from pathlib import Path

from pydantic import TypeAdapter

from planloop._stack.control import ensure_stack, for_service, hold_stack
from planloop_contracts.base import Id
from planloop_memory.step_memory import StepMemory
from planloop_runtime.service import Service
from planloop_runtime.serving import run_until_stopped
from planloop_runtime.settings import load_settings
from planloop_runtime.worker.steps import StepRunner
from planloop_runtime.worker.tool import Tool


def serve(*tools: Tool, name: str = "custom", slots: int = 32, home: str | Path | None = None) -> None:
    """Offers the tools, and runs up to `slots` steps at once, until Ctrl-C. SIGTERM lets them finish first."""
    if not tools or not all(isinstance(tool, Tool) for tool in tools):
        raise TypeError("serve takes functions that are decorated with planloop.tool")
    if TypeAdapter(Id).validate_python(name) == "tools":
        raise ValueError("the name 'tools' is that of planloop's own executor")
    settings = load_settings(Path(home) if home else None)

    def build(service: Service) -> None:
        StepRunner(service, StepMemory, name, tools).start(light_slots=slots)

    with hold_stack(settings):
        if not settings.join_url:
            ensure_stack(settings, print)
        run_until_stopped(f"executor-{name}", for_service("executor", settings), build)

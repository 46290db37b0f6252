"""Wires an executor: the tools, smolagents, or one model backend."""

from functools import partial

from planloop_contracts.base import PlanloopError
from planloop_runtime.executors import executor_called
from planloop_runtime.service import Service
from planloop_runtime.task_caches import clear_for_deleted_tasks, on_deletion


def build(service: Service) -> None:
    config, position = executor_called(service.name, service.settings)
    clear_for_deleted_tasks(service)
    if config.backend == "tools":
        _build_tools(service)
    elif config.backend == "smolagents":
        from planloop_executor.tools.code.code_agent import tool

        tool.build(service, config)
    else:
        from planloop_executor.backends.base import KeepsPrompts
        from planloop_executor.backends.create import create_backend
        from planloop_executor.model_server import ModelServer

        if isinstance(backend := create_backend(config, service.settings), KeepsPrompts):
            on_deletion(service, backend.forget_prompts)
        ModelServer(service, config, backend, position).start()


def _build_tools(service: Service) -> None:
    from planloop_executor import checks, for_each
    from planloop_executor.sandbox.running import choose_engine
    from planloop_executor.tools.builtin import TOOLS
    from planloop_executor.tools.code.setup import setup_tool
    from planloop_executor.tools.outside.wiring import Outside
    from planloop_executor.tools.teams.create_tool import create_tool_tool
    from planloop_executor.tools.teams.functions import run_made_tool
    from planloop_executor.tools.teams.manage_team import manage_team_tool
    from planloop_executor.tools.warming import warm
    from planloop_memory.step_memory import StepMemory
    from planloop_memory.versions import use_versions
    from planloop_runtime.records import Records
    from planloop_runtime.warming import serve_warm_ups
    from planloop_runtime.worker.node_folders import offer_folders
    from planloop_runtime.worker.steps import StepRunner

    tools = [*TOOLS, manage_team_tool(service), create_tool_tool(service)]
    try:
        choose_engine(service.settings)
    except PlanloopError as error:
        service.describe(warnings=[error.message])
    runner = StepRunner(service, StepMemory, "tools", tools, run_made_tool)
    runner.start(
        {
            "expand": partial(for_each.list_items, limits=service.settings),
            "gather": partial(for_each.gather_results, limits=service.settings),
            "check": lambda job: checks.run_checks(job, runner.context(job)),
        }
    )
    offer_folders(service)
    serve_warm_ups(service, "code", warm, partial(use_versions, Records(service.bus)))
    outside = Outside(service, runner)
    runner.offer([setup_tool(outside.proxy)])
    outside.start()

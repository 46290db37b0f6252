"""Wires an executor: the tools, smolagents, or one model backend."""

from functools import partial

from planloop_runtime.executors import executor_called
from planloop_runtime.service import Service


def build(service: Service) -> None:
    config, position = executor_called(service.name, service.settings)
    if config.backend == "tools":
        _build_tools(service)
    elif config.backend == "smolagents":
        from planloop_executor.code_agent import tool

        tool.build(service, config)
    else:
        from planloop_executor.backends.create import create_backend
        from planloop_executor.model_server import ModelServer

        ModelServer(service, config, create_backend(config, service.settings), position).start()


def _build_tools(service: Service) -> None:
    from planloop_executor import checks, for_each
    from planloop_executor.outside.wiring import Outside
    from planloop_executor.sandbox.bubblewrap import sandbox_problem
    from planloop_executor.tools.builtin import TOOLS
    from planloop_runtime.worker.steps import StepRunner

    tools = [*TOOLS]
    if problem := sandbox_problem():
        service.describe(warnings=[problem])
    runner = StepRunner(service, "tools", tools)
    runner.start(
        {
            "expand": partial(for_each.list_items, limits=service.settings),
            "gather": partial(for_each.gather_results, limits=service.settings),
            "check": lambda job: checks.run_checks(job, runner.context(job)),
        }
    )
    Outside(service, runner).start()

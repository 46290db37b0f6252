"""Wires an executor: the tools, or one model backend."""

from functools import partial

from planloop_contracts.base import PlanloopError
from planloop_runtime.executors import configured_executors
from planloop_runtime.service import Service


def build(service: Service) -> None:
    configs = configured_executors(service.settings)
    if (config := configs.get(service.name)) is None:
        raise PlanloopError("bad_input", f"{service.name} is not configured here (there are: {', '.join(configs)})")
    if config.backend == "tools":
        _build_tools(service)
    else:
        from planloop_executor.backends.create import create_backend
        from planloop_executor.model_server import ModelServer

        ModelServer(
            service, config, create_backend(config, service.settings), list(configs).index(service.name)
        ).start()


def _build_tools(service: Service) -> None:
    from planloop_executor import checks, for_each
    from planloop_executor.sandbox.bubblewrap import sandbox_problem
    from planloop_executor.tools import ask, basic, compare, compute, python, query_table, search, sql
    from planloop_runtime.worker.steps import StepRunner

    tools = [ask.ask, basic.echo, basic.list_files, basic.read_file, basic.write_file, search.search]
    tools += [sql.sql, query_table.query_table, python.python, compute.compute, compare.compare_files]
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

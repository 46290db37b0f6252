"""Plans on a project's code: its tests, their repair, and the setup that its commands need."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.jobs import Alternatives, Planned, PlannerAnswer
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import escape
from planloop_planner.case import Case
from planloop_planner.draft import fresh_id
from planloop_runtime.worker.declaration import declaration_in
from planloop_workspace.code import is_code, is_test

_FIXES = re.compile(r"\b(?:fix|repair|debug|mend)\b|\b(?:make|get)\b.{0,40}\btests?\b.{0,20}\b(?:pass|green)", re.I)
_ABOUT_CODE = re.compile(r"\b(?:bugs?|tests?|code|crash\w*|exception|function|regression|failing)\b|\w\(\)", re.I)
_ONLY_TESTS = re.compile(
    r"(?:please )?run (?:the|my|all|our)(?: \w+)? (?:tests|test suite)(?:,? and (?:tell|report|say|show)\b[^.]*)?\W*",
    re.I,
)
_GIVEN_COMMAND = re.compile(r"`((?:\S+ ){0,3}(?:\S*pytest|unittest|test|tox|\S*test\S*\.sh)(?: [^`\n]*)?)`")
_COMMANDS = {"package.json": "npm test", "Cargo.toml": "cargo test", "go.mod": "go test ./..."}
_REPAIR_SECONDS = 1800


async def plan_on_tests(case: Case) -> Planned | None:
    """For a goal that is to run the tests, or to fix the code. Every such plan has one shape, so code writes it."""
    request = case.request
    goal = "\n".join([request.goal.strip(), *request.constraints])
    repairs = bool(_FIXES.search(goal) and _ABOUT_CODE.search(goal)) and case.has_tool("fix_code")
    if not (repairs or _ONLY_TESTS.fullmatch(goal)) or not case.has_tool("shell"):
        return None
    if not any(map(is_code, case.files.manifest)) or not (command := await _test_command(case, goal)):
        return None
    test = escape(command)
    before = Step(id="before", tool="shell", args={"command": test, "may_fail": True}, title="Run the tests")
    if not repairs:
        return Planned(plan=Plan(steps=[before]), strategy="tests")
    args: dict[str, JsonValue] = {"problem": escape(goal), "test": test}
    args |= {"keep": [*map(escape, request.read_only)]} if request.read_only else {}
    steps = [
        before,
        Step(id="fix", tool="fix_code", args=args, needs=["before"], timeout=_REPAIR_SECONDS, title="Fix the code"),
        Step(id="after", tool="shell", args={"command": test}, needs=["fix"], title="Run the tests again"),
    ]
    # `fix_code` has made its own further tries, and a replan might replace the tests with something that passes.
    steps = [step.model_copy(update={"on_error": "stop"}) for step in steps]
    answer = Step(id=MERGE, tool="echo", args={"text": "{{fix}}\n\nThe tests pass.\n{{after}}"})
    return Planned(plan=Plan(steps=steps, merge=answer if case.has_tool("echo") else None), strategy="repair")


async def _test_command(case: Case, goal: str) -> str | None:
    if given := _GIVEN_COMMAND.search(goal):
        return given[1]
    if declared := (await declaration_in(case.files)).test:
        return declared
    files = case.files.manifest
    tests = sorted(path for path in files if is_test(path) and re.search(r"test_\w*\.py$|_test\.py$", path))
    if tests and b"import unittest" in (first := await case.files.read(tests[0])) and b"pytest" not in first:
        return f"python -m unittest{_discovery(tests, files)}"
    return "python -m pytest -q" if tests else next((line for name, line in _COMMANDS.items() if name in files), None)


def _discovery(tests: list[str], files: Collection[str]) -> str:
    """unittest looks only into folders that are packages."""
    folder = PurePosixPath(tests[0]).parent
    is_plain = folder.parts and f"{folder}/__init__.py" not in files and re.fullmatch(r"[\w/.]+", str(folder))
    return f" discover -s {folder}" if is_plain else ""


async def with_setup(answer: PlannerAnswer, case: Case) -> PlannerAnswer:
    """Puts the project's `setup` step ahead of the steps that run commands."""
    if isinstance(answer, Alternatives):
        return answer.model_copy(update={"options": [await with_setup(option, case) for option in answer.options]})
    if not isinstance(answer, Planned) or not case.has_tool("setup"):
        return answer
    request, plan = case.request, answer.plan
    old = request.plan.all_steps if request.plan else []
    commands = [s for s in plan.all_steps if s.tool in ("shell", "fix_code") or (s.check and s.check.command)]
    if not (commands or request.checked) or not (declared := await declaration_in(case.files)).needs_setup:
        return answer
    known = [*plan.steps, *(old if request.reason == "continue" else ())]
    setup = next((step for step in known if step.tool == "setup"), None)
    added = []
    if setup is None:
        args: dict[str, JsonValue] = {name: escape(value) for name, value in declared.to_approve.items()}
        name = fresh_id("setup", [step.id for step in (*old, *plan.steps)])
        added = [setup := Step(id=name, tool="setup", args=args, on_error="stop", title="Set up the environment")]

    def waiting(step: Step) -> Step:
        is_new = step in commands and not (step in old and step.id in request.results) and setup.id not in step.needs
        return step.model_copy(update={"needs": [*step.needs, setup.id]}) if is_new else step

    steps = [*added, *map(waiting, plan.steps)]
    return answer.model_copy(update={"plan": Plan(steps=steps, merge=plan.merge and waiting(plan.merge))})

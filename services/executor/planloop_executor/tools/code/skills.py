"""The tools that read a skill's files and run its scripts. The planner offers them once it has chosen a skill."""

import shlex
from pathlib import PurePosixPath
from typing import Annotated

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.guidance import SKILL_FILE, files_of_skill
from planloop_contracts.plan import OneOrMore
from planloop_contracts.references import Bound, Code
from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.sandbox.folder import scratch_folder
from planloop_executor.sandbox.overwrites import note_reads
from planloop_executor.tools.code.shell import describe_failure, run_shell
from planloop_runtime.sandbox.layout import ROOT
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_FOLDER = ROOT / "skill"
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}
_NAMED_FILES = 10
_READ = Guide(
    title="Read {file} of the skill {skill}",
    summary="gives one of the skill's files, to read or to hand to another step",
    listing="never",
)
_RUN = Guide(
    title="Run {script} of the skill {skill}",
    summary="runs one of the skill's scripts on the files, and returns what it prints",
    listing="never",
    advanced=("replace",),
    explicit=("replace",),
)


@tool(effects="none", guide=_READ)
async def read_skill(step: StepContext, skill: str, file: str = SKILL_FILE) -> bytes:
    """Returns a file of a skill: its instructions, a reference or a template."""
    files = _files_of(step, skill)
    return await step.files.read_entry(files[_among(files, file, skill)])


@tool(effects="workspace", sandboxed=True, guide=_RUN)
async def run_skill(
    step: StepContext,
    skill: str,
    script: str,
    args: Annotated[list[str] | None, OneOrMore] = None,
    replace: Annotated[list[str] | None, OneOrMore] = None,
) -> bytes:
    """Runs a script of a skill in the workspace, with no network, and returns what it prints.

    `replace` lists the existing files that it is meant to overwrite without reading them.
    """
    files = _files_of(step, skill)
    path = _FOLDER / _among(files, script, skill)
    start = shlex.join(filter(None, [_INTERPRETERS.get(path.suffix), str(path)]))
    command = Code((start, *(part for value in args or () for part in (" ", Bound(value)))))
    async with scratch_folder() as folder:
        for name, entry in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(await step.files.read_entry(entry))
            (folder / name).chmod(0o755)
        finished = await run_shell(step, command, read_only={_FOLDER: folder})
    await note_reads(step, finished.read, replace or ())
    if finished.status != 0:
        raise PlanloopError("shell_error", describe_failure(finished))
    if finished.errors:
        step.log(finished.errors)
    if step.read:
        step.evidence.append(Evidence(files=step.read))
    return finished.output


def _files_of(step: StepContext, skill: str) -> Manifest:
    if not (files := files_of_skill(step.guidance_files, skill)):
        raise PlanloopError("bad_arguments", f"this task has no skill {skill}; see `planloop skills list`")
    step.evidence.append(Evidence(skills=[skill]))
    return files


def _among(files: Manifest, name: str, skill: str) -> str:
    """Instructions often give a file by the place that the skill has for some other agent, or by its bare name."""
    wanted = f"/{PurePosixPath(name)}"
    inside = [path for path in files if wanted.endswith(f"/{path}")]
    found = [max(inside, key=len)] if inside else [path for path in files if f"/{path}".endswith(wanted)]
    if len(found) != 1:
        listed = ", ".join(sorted(found or files)[:_NAMED_FILES])
        raise PlanloopError("file_not_found", f"the skill {skill} has no file {name}; it has {listed}")
    return found[0]

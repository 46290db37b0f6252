"""Lets a goal name a node's folder, as `@NAME`."""

import re

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry
from planloop_contracts.node_folders import FolderPreview, PreviewQuery
from planloop_runtime.bus.jobs import Job
from planloop_runtime.service import Service

_PREVIEW_SECONDS = 60


async def look_into_folders(goal: str, job: Job, service: Service) -> list[str]:
    """Adds the start of their files to those that the planner sees, and returns their names."""
    holders = {name: member for member in service.fleet.members.values() for name in member.folders}
    named = [name for name in dict.fromkeys(re.findall(r"(?<![\w.])@([\w-]+)", goal)) if name in holders]
    for name in named:
        subject, query = subjects.folder_previews(holders[name].id), PreviewQuery(folder=name, goal=goal)
        if not (preview := await service.bus.ask_once(subject, query, FolderPreview, _PREVIEW_SECONDS)):
            raise PlanloopError("worker_lost", f"the node {holders[name].node} does not answer for its folder {name}")
        for path, file in preview.files.items():
            job.files.manifest[path] = FileEntry(digest=job.held.keep(file.start), size=file.size)
    return named

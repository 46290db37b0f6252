"""The whole record of a task, or of several, as one archive."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from planloop._sdk.link import Link
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import StepEvent, blobs_named_by
from planloop_contracts.files import Manifest


async def export(link: Link, task_id: str, path: Path, *, protected: bool = False) -> list[str]:
    await link.task(task_id)
    with _new_archive(path) as archive:
        await _add_blobs(link, archive, await _add_task(link, archive, task_id, ""))
    return []


async def export_many(
    link: Link, task_ids: list[str], documents: Mapping[str, str], path: Path, files: Manifest | None = None
) -> None:
    with _new_archive(path) as archive:
        for name, text in documents.items():
            archive.writestr(name, text)
        for name, entry in (files or {}).items():
            async for _, data in link.blobs.download([entry.digest]):
                archive.writestr(name, data)
        digests = [await _add_task(link, archive, task_id, f"tasks/{task_id}/") for task_id in task_ids]
        await _add_blobs(link, archive, set().union(*digests))


@contextmanager
def _new_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            try:
                yield archive
            except BaseException:
                path.unlink()
                raise
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot write {path}: {error.strerror}") from None


async def _add_blobs(link: Link, archive: zipfile.ZipFile, digests: set[str]) -> None:
    async for digest, data in link.blobs.download(sorted(digests)):
        archive.writestr(f"blobs/{digest}", data)


async def _add_task(link: Link, archive: zipfile.ZipFile, task_id: str, folder: str) -> set[str]:
    facts = await link.facts(task_id)
    calls = (await link.ask(endpoints.GET_CALLS, TaskQuery(task_id=task_id))).calls
    archive.writestr(f"{folder}task.json", (await link.task(task_id, at=len(facts))).model_dump_json(indent=2))
    archive.writestr(f"{folder}events.jsonl", "".join(f"{fact.model_dump_json()}\n" for fact in facts))
    archive.writestr(f"{folder}calls.jsonl", "".join(f"{call.model_dump_json()}\n" for call in calls))
    digests: set[str] = set()
    for fact in facts:
        digests |= blobs_named_by(fact.data)
        if isinstance(fact.data, StepEvent) and fact.data.child:
            digests |= await _add_task(link, archive, fact.data.child, f"children/{fact.data.child}/")
    return digests

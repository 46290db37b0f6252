"""The record of a task, or of several, as one archive that only its owner can read."""

import json
import os
import zipfile
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from planloop._sdk import disclosure
from planloop._sdk.link import Link
from planloop_contracts import endpoints
from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import Fact, StepEvent, TaskCreated
from planloop_contracts.files import FileEntry, Manifest, digests_in
from planloop_contracts.inference import CallRecord
from planloop_contracts.limits import KIB
from planloop_contracts.phrases import listed
from planloop_contracts.protection import protected_among
from planloop_contracts.references import texts_in
from planloop_contracts.storage import outputs_in
from planloop_contracts.task import Task

_LARGEST_KEY_BYTES = 64 * KIB
_TELLING_LINE_LENGTH = 16
_ASK = "--protected includes them"


@dataclass
class _Record:
    task: Task
    facts: list[Fact]
    calls: list[CallRecord]
    snapshot: Manifest
    used: Manifest
    """The files of its snapshot that it used or changed."""
    stays_local: bool

    def documents(self) -> dict[str, list[Any]]:
        """The manifest names only the files that are used."""
        first, *rest = self.facts
        assert isinstance(first.data, TaskCreated)
        origin = first.data.origin.model_copy(update={"snapshot": self.used})
        facts = [first.model_copy(update={"data": first.data.model_copy(update={"origin": origin})}), *rest]
        parts: dict[str, Sequence[Message]] = {
            "task.json": [self.task],
            "events.jsonl": facts,
            "calls.jsonl": self.calls,
        }
        return {name: [json.loads(each.model_dump_json()) for each in part] for name, part in parts.items()}


async def export(link: Link, task_id: str, path: Path, *, protected: bool = False) -> list[str]:
    """Returns notes on what it leaves out."""
    await link.task(task_id, at=1)
    async with new_archive(link, path, protected=protected) as archive:
        await archive.add_task(task_id, "")
    return archive.notes


@asynccontextmanager
async def new_archive(link: Link, path: Path, *, protected: bool) -> AsyncIterator["Archive"]:
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:  # noqa: ASYNC230
            try:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
                    yield (archive := Archive(link, zipped, protected))
                    await archive.finish()
            except BaseException:
                file.close()
                path.unlink()
                raise
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot write {path}: {error.strerror}") from None


class Archive:
    def __init__(self, link: Link, zipped: zipfile.ZipFile, with_protected: bool) -> None:
        self.notes: list[str] = []
        self.withheld: set[str] = set()
        """The tasks whose texts are left out."""
        self._link = link
        self._zipped = zipped
        self._with_protected = with_protected
        self._blobs: dict[str, str] = {}
        """By digest, what to call each in a note."""
        self._withheld_blobs: set[str] = set()

    def add_text(self, name: str, text: str) -> None:
        self._zipped.writestr(name, text)

    async def add_files(self, files: Manifest, folder: str) -> None:
        """Under their own names. Add the tasks first, since a file that a withheld task wrote is left out."""
        protected = self._protected_among(files)
        protected |= {path for path, entry in files.items() if entry.from_private_task and not self._with_protected}
        left_out = [path for path, entry in files.items() if path in protected or entry.digest in self._withheld_blobs]
        self._note("Protected files are left out", left_out, _ASK)
        for path in sorted(files.keys() - left_out):
            await self._copy(dict.fromkeys(digests_in([files[path]]), folder + path))

    async def add_sound_task(self, task_id: str, folder: str) -> None:
        """For an archive of several tasks, which a damaged one must not stop."""
        try:
            await self.add_task(task_id, folder)
        except PlanloopError as error:
            if error.code != "damaged":
                raise
            self.notes.append(f"Task {task_id} is left out: {error.message}")

    async def add_task(self, task_id: str, folder: str) -> None:
        """With its children."""
        family = [await self._read(task_id)]
        for member in family:
            children = (fact.data.child for fact in member.facts if isinstance(fact.data, StepEvent))
            family += [await self._read(child) for child in dict.fromkeys(children) if child]
        root = family[0]
        root.used |= {path: root.snapshot[path] for member in family for path in member.used if path in root.snapshot}
        documents = [member.documents() for member in family]

        outputs = [output for member in family for fact in member.facts for output in outputs_in(fact.data)]
        written = {path: entry for output in outputs for path, entry in output.changes.items()}
        made = {digest: "a step's result" for output in outputs for digest in output.result.blobs}
        made |= {d: path for output in outputs for path, new in output.changes.items() for d in digests_in([new])}
        protected = self._protected_among(root.used) | self._protected_among(written)
        files = {path: entry for path, entry in root.used.items() if path not in protected}
        if not self._with_protected and (protected or await self._may_quote_protected(family, documents)):
            self.withheld.add(task_id)
            self._withheld_blobs.update(made)
            self._note(f"Task {task_id} used protected files, which are left out", protected)
            self.notes.append(f"Task {task_id} may quote a protected file: its texts and writes are withheld ({_ASK})")
            documents = [
                {name: list(map(disclosure.without_text, lines)) for name, lines in each.items()} for each in documents
            ]
            # Its snapshot may have been written by an earlier task that read one.
            made, files = {}, {} if root.stays_local else files
            documents[0]["events.jsonl"][0]["data"]["origin"]["snapshot"] = to_jsonable_python(files)

        self._note("These large files stayed in their folder", [path for path, entry in files.items() if entry.listed])
        self._blobs |= made | {digest: path for path, entry in files.items() for digest in digests_in([entry])}
        for member, its_documents in zip(family, documents, strict=True):
            place = folder if member is root else f"children/{member.task.id}/"
            for name, lines in its_documents.items():
                layout: dict[str, Any] = {"indent": 2} if name == "task.json" else {"separators": (",", ":")}
                self.add_text(place + name, "".join(f"{json.dumps(x, ensure_ascii=False, **layout)}\n" for x in lines))

    async def finish(self) -> None:
        pruned = set(await self._link.blobs.missing(self._blobs))
        self._note("These were pruned to save disk, and are no longer stored", {self._blobs[each] for each in pruned})
        await self._copy({digest: f"blobs/{digest}" for digest in sorted(self._blobs.keys() - pruned)})
        if self.notes:
            self.add_text("left-out.txt", "".join(f"{note}\n" for note in self.notes))

    async def _read(self, task_id: str) -> _Record:
        await self._link.task(task_id)  # Refuses one that is damaged.
        facts = await self._link.facts(task_id)
        calls = (await self._link.ask(endpoints.GET_CALLS, TaskQuery(task_id=task_id))).calls
        assert isinstance(facts[0].data, TaskCreated)
        origin = facts[0].data.origin
        named = disclosure.files_used(facts, origin.snapshot)
        used = {path: entry for path, entry in origin.snapshot.items() if path in named}
        task = await self._link.task(task_id, at=len(facts))
        return _Record(task, facts, calls, origin.snapshot, used, origin.stays_local)

    async def _may_quote_protected(self, family: list[_Record], documents: list[Any]) -> bool:
        if any(disclosure.was_given_protected(member.facts) for member in family):
            return True
        # A file that was not yet protected when the task ran could be read by code that does not name it.
        snapshot = family[0].snapshot
        small = (
            snapshot[path] for path in self._protected_among(snapshot) if snapshot[path].size <= _LARGEST_KEY_BYTES
        )
        stored = (digests := digests_in(small)).difference(await self._link.blobs.missing(digests))
        record = "\n".join(texts_in(documents)) if stored else ""
        async for _, data in self._link.blobs.download(stored):
            lines = (line.strip() for line in data.decode(errors="replace").splitlines())
            if any(len(line) >= _TELLING_LINE_LENGTH and line in record for line in lines):
                return True
        return False

    def _protected_among(self, files: Mapping[str, FileEntry | None]) -> set[str]:
        return set() if self._with_protected else set(protected_among(self._link.settings.protected, files))

    async def _copy(self, names: dict[str, str]) -> None:
        """Streams each blob into the archive, under its name."""
        async with aclosing(self._link.blobs.stream(names)) as chunks:
            async for chunk in chunks:
                with self._zipped.open(names[chunk.digest], "w", force_zip64=not chunk.is_last) as member:
                    member.write(chunk.data)
                    while not chunk.is_last:
                        member.write((chunk := await anext(chunks)).data)

    def _note(self, what: str, paths: Iterable[str], remedy: str = "") -> None:
        if names := sorted(paths):
            self.notes.append(f"{what}: {listed(names)}{remedy and f' ({remedy})'}")

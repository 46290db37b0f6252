"""A step to hand to a tool, with no stack behind it."""

from planloop_contracts.content import as_bytes
from planloop_contracts.files import FileEntry, digest_of
from planloop_contracts.references import look_up
from planloop_runtime.settings import Settings
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.files import StepFiles


class FolderBlobs:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    async def fetch(self, digests):
        return {digest: self._folder / digest for digest in digests}

    def keep(self, data):
        digest = digest_of(data)
        (self._folder / digest).write_bytes(data)
        return digest


def make_step(tmp_path, files=None, model=None, **settings):
    """`files` maps names to text or bytes."""
    blobs = FolderBlobs(tmp_path / "blobs")
    contents = {name: as_bytes(data) if isinstance(data, str) else data for name, data in (files or {}).items()}
    manifest = {name: FileEntry(digest=blobs.keep(data), size=len(data)) for name, data in contents.items()}
    return StepContext(
        task_id="task",
        step_id="step",
        attempt=1,
        idempotency_key="task/step",
        settings=Settings().model_copy(update={"home": tmp_path / "home", "cache": tmp_path / "cache", **settings}),
        files=StepFiles(manifest, blobs),
        model=model,
        stream=lambda text: None,
    )


async def call(tool, step, results=None, **args):
    """Calls a tool as the step runner does. `results` holds what its references name."""
    return await tool.call(step, args, lambda reference: look_up(reference, results or {}))

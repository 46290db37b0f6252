"""A deleted task's prompts leave the llamacpp backend's disk and memory."""

import asyncio

from planloop_runtime import task_caches
from tests.support.llamacpp import Passes, ask, running
from tests.support.real_servers import tiny_model


async def test_a_deleted_tasks_prompt_is_read_afresh_and_anothers_is_not(tmp_path, monkeypatch):
    passes = Passes(monkeypatch)
    (unowned := tmp_path / "prefixes" / "format-0123.npz").parent.mkdir()
    unowned.write_bytes(b"Saved by the release before")

    async def tokens_read(task_id):
        passes.clear()
        await ask(backend, "Hello", f"{task_id} has a secret. " * 8, max_tokens=1, task_id=task_id)
        return passes.tokens

    async with running(tmp_path, tiny_model(), context_tokens=512) as backend:
        assert await tokens_read("kept") > 40 and await tokens_read("deleted") > 40
        assert not unowned.exists() and len(list(unowned.parent.iterdir())) == 2

        await asyncio.to_thread(task_caches.remove_files_of, backend._settings, "deleted")
        backend.forget_prompts()
        assert len(list(unowned.parent.iterdir())) == 1
        assert await tokens_read("deleted") > 40 and await tokens_read("kept") < 12

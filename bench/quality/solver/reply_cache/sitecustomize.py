"""Caches a model's replies on disk, inside the executor that serves it.

Python imports this file at start-up when its folder is on PYTHONPATH. It wraps the backend's `generate` and nothing
else, so the rest of the stack sees the same model, slots, window and grammars as without it.
"""

import hashlib
import json
import os
import sys
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "QUALITY_REPLY_CACHE"
Generate = Callable[[str, Any], AsyncGenerator[Any]]


def cached(generate: Generate, folder: Path, engine: object) -> Generate:
    """`engine` holds whatever else than the model's name and the request decides a reply."""
    from planloop_contracts.inference import Completion

    draws: Counter[tuple[str, str]] = Counter()

    async def generate_once(model: str, generation: Any) -> AsyncGenerator[Any]:
        request = json.dumps([engine, model, generation.model_dump(mode="json", exclude={"task_id", "priority"})])
        name = hashlib.sha256(request.encode()).hexdigest()
        if generation.temperature and generation.seed is None:
            # Or a task's samples would all be the same, and always agree.
            draws[generation.task_id, name] += 1
            name += f"-{draws[generation.task_id, name]}"
        path, text = folder / f"{name}.json", ""
        if path.exists():
            stored = json.loads(path.read_bytes())
            yield stored["text"]
            yield Completion.model_validate(stored["completion"])
            return
        async with aclosing(generate(model, generation)) as pieces:
            async for piece in pieces:
                if isinstance(piece, str):
                    text += piece
                else:
                    unfinished = path.with_suffix(f".{os.getpid()}")
                    unfinished.write_text(json.dumps({"text": text, "completion": piece.model_dump(mode="json")}))
                    unfinished.replace(path)
                yield piece

    return generate_once


def _install(folder: Path) -> None:
    from planloop_executor.backends import create

    create_backend = create.create_backend

    def create_cached(config: Any, settings: Any) -> Any:
        backend = create_backend(config, settings)
        engine = [config.backend, config.profile, config.context_tokens]
        backend.generate = cached(backend.generate, folder, engine)
        return backend

    create.create_backend = create_cached


if FOLDER_VARIABLE in os.environ and sys.orig_argv[-2:-1] == ["serve"] and sys.orig_argv[-1].startswith("executor-"):
    _install(Path(os.environ[FOLDER_VARIABLE]))

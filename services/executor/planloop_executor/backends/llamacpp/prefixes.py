"""Reads a prompt into the model, reusing the longest beginning that it has read before."""

import threading
from collections.abc import Sequence
from pathlib import Path

from planloop_executor.backends.llamacpp.engine import Engine
from planloop_executor.backends.llamacpp.prompt import Prompt, shared_length
from planloop_executor.backends.llamacpp.stores import DiskStore, MemoryStore

MEMORY_BYTES = 2**30
DISK_BYTES = 4 * 2**30
# Fewer tokens than this are about as quick to read again as to copy.
_WORTH_SAVING = 24
_WORTH_RESTORING = 4


class PrefixCache:
    """Stable prefixes go to disk, where long one-off prompts cannot evict them. Memory holds recent whole exchanges."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._memory = MemoryStore(MEMORY_BYTES)
        self._disk = DiskStore(folder, engine.state_format, DISK_BYTES)

    def read(self, prompt: Prompt, cancel: threading.Event) -> int:
        """Leaves the engine at the prompt's end, and returns how many tokens it did not have to read."""
        engine = self._engine
        stable = tuple(prompt.tokens[: prompt.stable])
        keep_stable = len(stable) >= _WORTH_SAVING and not self._disk.touch(stable)
        # The last token is always read, since a saved state holds no scores.
        self._resume(stable if keep_stable else prompt.tokens[:-1])
        reused = len(engine.tokens)
        if keep_stable:
            engine.read(stable[reused:], cancel)
            self._disk.put(stable, engine.save())
        engine.read(prompt.tokens[len(engine.tokens) :], cancel)
        return reused

    def _resume(self, wanted: Sequence[int]) -> None:
        engine = self._engine
        current = self._usable(engine.tokens, wanted)
        stores: list[MemoryStore | DiskStore] = [self._memory, self._disk]
        saved = [(self._usable(tokens, wanted), tokens, store) for store in stores for tokens in store.saved()]
        better = [entry for entry in saved if entry[0] >= current + _WORTH_RESTORING]
        better.sort(key=lambda entry: (-entry[0], len(entry[1])))
        states = ((tokens, state) for _, tokens, store in better if (state := store.get(tokens)) is not None)
        best = next(states, None)
        if len(engine.tokens) - current >= _WORTH_SAVING:
            self._memory.put(tuple(engine.tokens), engine.save())
        if best:
            engine.restore(*best)
        engine.rewind(self._usable(engine.tokens, wanted))

    def _usable(self, held: Sequence[int], wanted: Sequence[int]) -> int:
        shared = shared_length(held, wanted)
        return shared if self._engine.can_rewind or shared == len(held) else 0

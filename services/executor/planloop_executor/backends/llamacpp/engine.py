"""One loaded model and its one sequence of tokens. Every call into llama.cpp's runtime is here."""

import ctypes
import logging
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from planloop_catalog.cache import state_format
from planloop_catalog.hardware import usable_cores
from planloop_contracts.base import PlanloopError

State = NDArray[np.uint8]

# A cancelled call keeps its finished batches, so on a CPU they are no larger than speed asks for.
_CPU_BATCH = 128
_GPU_BATCH = 512
_DECODE_ABORTED = 2
_LONGEST_PIECE_BYTES = 1024


class Cancelled(Exception):
    """Nobody wants the reply any more."""


class Engine:
    """For one thread at a time."""

    def __init__(self, path: Path, context_tokens: int) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        llama_cpp.llama_backend_init()
        on_gpu = llama_cpp.llama_supports_gpu_offload()
        model_options = llama_cpp.llama_model_default_params()
        model_options.n_gpu_layers = -1 if on_gpu else 0
        model = llama_cpp.llama_model_load_from_file(os.fsencode(path), model_options)
        vocab = model and llama_cpp.llama_model_get_vocab(model)
        if not model or not vocab:
            raise PlanloopError("bad_model", "llama.cpp cannot load it: it is damaged, too new or too large")
        self.context_tokens = min(context_tokens, llama_cpp.llama_model_n_ctx_train(model) or context_tokens)
        self._batch_tokens = _GPU_BATCH if on_gpu else _CPU_BATCH
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = self.context_tokens
        options.n_batch = options.n_ubatch = self._batch_tokens
        options.n_threads = options.n_threads_batch = usable_cores()
        context = llama_cpp.llama_init_from_model(model, options)
        memory = context and llama_cpp.llama_get_memory(context)
        if not context or not memory:
            llama_cpp.llama_model_free(model)
            raise PlanloopError(
                "out_of_memory",
                f"no memory for a context of {self.context_tokens} tokens: lower the executor's `context_tokens`",
            )
        self._model, self._vocab, self._context, self._memory = model, vocab, context, memory
        self.vocab_size = llama_cpp.llama_vocab_n_tokens(vocab)
        self.end_token = llama_cpp.llama_vocab_eos(vocab)
        self._piece = ctypes.create_string_buffer(_LONGEST_PIECE_BYTES)
        self.tokens: list[int] = []
        """What the model has read so far."""
        self.can_rewind = not (llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model))
        self.state_format = state_format(path, llama_cpp.__version__, on_gpu)
        """Saved states fit only an engine with the same value."""

    def close(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    @property
    def chat_template(self) -> str | None:
        template = llama_cpp.llama_model_chat_template(self._model, None)
        return template.decode() if template else None

    @property
    def start_text(self) -> str:
        return self._token_text(llama_cpp.llama_vocab_bos(self._vocab))

    @property
    def end_text(self) -> str:
        return self._token_text(self.end_token)

    @property
    def needs_start(self) -> bool:
        return bool(llama_cpp.llama_vocab_get_add_bos(self._vocab))

    def special_texts(self) -> list[str]:
        """Some vocabularies also add runs of spaces as tokens of their own, and those are plain text."""
        texts = []
        for token in range(self.vocab_size):
            kind = llama_cpp.llama_vocab_get_attr(self._vocab, token)
            if kind & (llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN) or (
                kind & llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED and re.fullmatch(r"<.+>|\[.+]", self._token_text(token))
            ):
                texts.append(self._token_text(token))
        return texts

    def tokenize(self, data: bytes, *, special: bool) -> list[int]:
        """With `special`, control tokens are recognised by their text."""
        tokens = (llama_cpp.llama_token * (len(data) + 8))()
        return tokens[: llama_cpp.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), False, special)]

    def piece(self, token: int) -> bytes:
        """Empty for a control token."""
        length = llama_cpp.llama_token_to_piece(self._vocab, token, self._piece, len(self._piece), 0, False)
        return ctypes.string_at(self._piece, max(length, 0))

    def ends_reply(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self._vocab, token))

    def read(self, tokens: Sequence[int], cancel: threading.Event) -> None:
        abort = llama_cpp.ggml_abort_callback(lambda _: cancel.is_set())
        never = llama_cpp.ggml_abort_callback()
        for start in range(0, len(tokens), self._batch_tokens):
            if cancel.is_set():
                raise Cancelled
            batch = tokens[start : start + self._batch_tokens]
            array = (llama_cpp.llama_token * len(batch))(*batch)
            # The callback takes the GIL after every operation, which is too dear for a single token.
            llama_cpp.llama_set_abort_callback(self._context, abort if len(batch) > 1 else never, ctypes.c_void_p())
            outcome = llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(array, len(batch)))
            llama_cpp.llama_set_abort_callback(self._context, never, ctypes.c_void_p())
            if outcome:
                self.rewind(len(self.tokens) if self.can_rewind else 0)
                if outcome == _DECODE_ABORTED:
                    raise Cancelled
                raise PlanloopError("model_error", f"llama.cpp failed with code {outcome}: see the executor's log")
            self.tokens += batch

    def logits(self) -> NDArray[np.float32]:
        """The scores for the next token. They last until the next `read`."""
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._context, -1), (self.vocab_size,))

    def rewind(self, length: int) -> None:
        """Keeps the first `length` tokens, or none where the model cannot forget only a part."""
        if not length or not llama_cpp.llama_memory_seq_rm(self._memory, 0, length, -1):
            llama_cpp.llama_memory_clear(self._memory, False)
            length = 0
        del self.tokens[length:]

    def save(self) -> State:
        state = np.empty(llama_cpp.llama_state_seq_get_size(self._context, 0), np.uint8)
        written = llama_cpp.llama_state_seq_get_data(self._context, np.ctypeslib.as_ctypes(state), state.size, 0)
        return state[:written]

    def restore(self, tokens: Sequence[int], state: State) -> None:
        """A state that llama.cpp refuses leaves the sequence empty."""
        self.rewind(0)
        if llama_cpp.llama_state_seq_set_data(self._context, np.ctypeslib.as_ctypes(state), state.size, 0):
            self.tokens = list(tokens)
        else:
            self.rewind(0)

    def _token_text(self, token: int) -> str:
        return llama_cpp.llama_vocab_get_text(self._vocab, token).decode(errors="replace") if token >= 0 else ""

"""The replies that one model is writing. They join and leave between passes, and share each pass."""

import logging
import time
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import Completion
from planloop_executor.backends.base import Work
from planloop_executor.backends.llamacpp.drafts import worth_checking
from planloop_executor.backends.llamacpp.engine import Engine, Run
from planloop_executor.backends.llamacpp.prefixes import PrefixCache
from planloop_executor.backends.llamacpp.prompt import PromptWriter, shared_length
from planloop_executor.backends.llamacpp.reply import Call, Reply

log = logging.getLogger(__name__)

# No real text packs this many characters into a token, and tokenising megabytes cannot be cancelled.
_MOST_CHARACTERS_PER_TOKEN = 32
# Waiting for another call to read fewer tokens than this saves nothing.
_WORTH_WAITING = 8
_GROUP = 4


class Batch:
    """For one thread at a time. Everything here blocks."""

    def __init__(self, name: str, engine: Engine, prefix_folder: Path) -> None:
        self.name = name
        self._engine = engine
        self._prompts = PromptWriter(engine.chat_template, engine.vocabulary)
        self._grammars = engine.vocabulary.for_grammars()
        self._prefixes = PrefixCache(engine, prefix_folder)
        self._waiting: list[Reply] = []
        self._running: list[Reply] = []
        self._may_admit = False

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, call: Call) -> None:
        """Raises if the call can never be answered."""
        engine = self._engine
        characters = sum(len(message.content) for message in call.generation.messages)
        if characters > engine.context_tokens * _MOST_CHARACTERS_PER_TOKEN:
            raise self._overflow(f"the prompt of {characters} characters does")
        prompt = self._prompts.write(call.generation.messages, may_think=call.generation.thinking_tokens > 0)
        if len(prompt.tokens) >= engine.context_tokens:
            raise self._overflow(f"the prompt of {len(prompt.tokens)} tokens does")
        reply = Reply(call, prompt, engine.context_tokens, engine.vocabulary, self._grammars)
        if not self.busy:
            engine.follow_cpu_quota()
        self._waiting.append(reply)
        self._may_admit = True
        if reply.done:
            self._report(reply)
        self._end_warmed()

    def step(self, others_wait: bool) -> None:
        """Makes one pass. With `others_wait`, another model has replies under way too."""
        for reply in [*self._waiting, *self._running]:
            if reply.call.cancel.is_set():
                self._remove(reply)
        if self._may_admit:
            self._admit()
            self._end_warmed()
        if not (runs := self._fill_pass(others_wait)):
            return
        # The check takes the GIL after every operation, which is too dear for a narrow pass.
        long = [reply for reply, run in runs.items() if len(run.tokens) > self._engine.costs.beside_writers / 2]
        # A recurrent model loses all that the pass's sequences had read.
        interruptible = long and (self._engine.can_rewind or (len(runs) == 1 and not long[0].only_warms))
        give_up = (lambda: any(reply.call.cancel.is_set() for reply in long)) if interruptible else None
        if not self._engine.read(list(runs.values()), give_up):
            return
        for reply, run in runs.items():
            self._may_admit |= not reply.began_writing
            self._prefixes.save_if_due(run.sequence)
            if run.scored:
                self._write(reply)
            reply.note_progress(len(self._engine.tokens[run.sequence]))
        self._end_warmed()

    def fail(self, error: Exception) -> None:
        for reply in [*self._waiting, *self._running]:
            self._remove(reply)
            reply.call.send(error)

    def forget_prompts(self) -> None:
        self._prefixes.forget()

    def close(self) -> None:
        self.fail(PlanloopError("model_unavailable", "the llamacpp executor is stopping"))
        self._engine.close()

    def _end_warmed(self) -> None:
        for reply in [*self._waiting, *self._running]:
            if reply.only_warms and not self._prefixes.lacks_prefix(reply):
                reply.ended = True
                if reply in self._waiting:
                    reply.cached = len(reply.prompt.tokens)
                self._report(reply)

    def _admit(self) -> None:
        """Nobody overtakes a call that waits for room, or a long one could wait for ever."""
        self._may_admit = False
        for reply in sorted(self._waiting, key=lambda reply: -reply.priority):
            if leader := self._leader(reply):
                leader.priority = max(leader.priority, reply.priority)
            elif self._prefixes.place(reply):
                self._waiting.remove(reply)
                self._running.append(reply)
                reply.note_progress(reply.cached)
            else:
                break
        for reply in self._waiting:
            reply.call.work = Work("waiting")

    def _leader(self, reply: Reply) -> Reply | None:
        """A call that is about to read what this one would have to."""
        for other in self._running:
            read = len(self._engine.tokens[other.sequence])
            if not other.began_writing and shared_length(other.tokens, reply.tokens[:-1]) >= read + _WORTH_WAITING:
                return other
        return None

    def _fill_pass(self, others_wait: bool) -> dict[Reply, Run]:
        """Replies being written go first, then prompts by priority, and drafts if there are no prompts."""
        engine = self._engine
        writers = [reply for reply in self._running if reply.began_writing]
        readers = [reply for reply in self._running if not reply.began_writing]
        readers.sort(key=lambda reply: -reply.priority)
        runs: dict[Reply, Run] = {}
        width = 0
        for index, reply in enumerate([*writers, *readers]):
            if reply.began_writing:
                # However many tokens a schema forces, each later writer has a place.
                widest = max(width + 1, engine.costs.beside_writers - (len(writers) - index - 1))
            else:
                widest = self._widest_for(reply, writers, runs, others_wait)
            read = len(engine.tokens[reply.sequence])
            end = min(self._prefixes.next_halt(reply), read + min(widest, engine.widest_pass) - width)
            if end > read:
                runs[reply] = Run(reply.sequence, reply.tokens[read:end], scored=int(end == len(reply.tokens)))
                width += end - read
        if engine.can_rewind and not readers:
            drafting = [reply for reply, run in runs.items() if run.scored]
            drafts = [reply.draft() for reply in drafting]
            widest = min(engine.costs.beside_writers, engine.widest_pass)
            lengths = worth_checking(drafts, width, widest, engine.costs)
            for reply, draft, length in zip(drafting, drafts, lengths, strict=True):
                runs[reply].tokens += draft.tokens[:length]
                runs[reply].scored += length
        return runs

    def _widest_for(self, reader: Reply, writers: list[Reply], runs: dict[Reply, Run], others_wait: bool) -> int:
        """How wide a prompt may make the pass: the more the writers matter, the less it delays them."""
        costs = self._engine.costs
        if reader.only_warms:
            # A real call may have to wait this pass out. Below 64 tokens, a CPU's attention is much slower.
            return self._engine.widest_pass // 2
        foremost = max((writer.priority for writer in writers), default=reader.priority - 1)
        if foremost < reader.priority:
            return costs.beside_writers if others_wait else self._engine.widest_pass
        written = sum(len(runs[writer].tokens) for writer in writers if writer in runs)
        next_group = (written // _GROUP + 1) * _GROUP
        return next_group if foremost > reader.priority else max(next_group, costs.beside_writers)

    def _write(self, reply: Reply) -> None:
        """Chooses tokens for as long as the draft, which the sequence has read, turns out to be what was chosen."""
        engine, tokens = self._engine, reply.tokens
        read, agreed = engine.tokens[reply.sequence], len(tokens)
        reply.priority = reply.call.generation.priority
        try:
            while agreed == len(tokens) and not reply.done:
                reply.choose(engine.scores(reply.sequence, agreed))
                agreed += shared_length(read[agreed:], tokens[agreed:])
        except PlanloopError as error:
            self._remove(reply)
            reply.call.send(error)
            return
        if agreed < len(read):
            engine.rewind(reply.sequence, agreed)
        self._report(reply)

    def _report(self, reply: Reply) -> None:
        reply.send_text()
        if not reply.done:
            return
        self._remove(reply)
        now, prompt_tokens = time.monotonic(), len(reply.prompt.tokens)
        began = reply.began_writing or now
        log.info(
            "read %d tokens (%d cached) in %.1f s, wrote %d in %.1f s",
            *(prompt_tokens, reply.cached, began - reply.arrived, reply.written, now - began),
        )
        if not reply.ended and reply.answered < reply.call.generation.max_tokens:
            reply.call.send(self._overflow(f"the prompt of {prompt_tokens} tokens and its reply do"))
            return
        reply.call.send(
            Completion(
                model=self.name,
                finish_reason="stop" if reply.ended else "length",
                prompt_tokens=prompt_tokens,
                reply_tokens=reply.written,
            )
        )

    def _remove(self, reply: Reply) -> None:
        if reply in self._running:
            self._running.remove(reply)
            self._prefixes.release(reply)
        else:
            self._waiting.remove(reply)
        self._may_admit = True

    def _overflow(self, subject: str) -> PlanloopError:
        return PlanloopError(
            "context_overflow",
            f"{subject} not fit the {self._engine.context_tokens}-token context of {self.name}: "
            "give it less text, or raise the executor's `context_tokens`",
        )

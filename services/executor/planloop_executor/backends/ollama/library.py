"""The models that an Ollama server holds, and what each can do."""

from dataclasses import dataclass
from typing import Any

from planloop_contracts.base import Message
from planloop_executor.backends.remote.server import Server


class Entry(Message):
    name: str
    digest: str = ""
    remote_host: str | None = None

    @property
    def in_cloud(self) -> bool:
        return bool(self.remote_host) or self.name.lower().endswith((":cloud", "-cloud"))


class _Entries(Message):
    models: list[Entry] | None


class _Shown(Message):
    capabilities: list[str] | None = None
    model_info: dict[str, Any] | None = None
    template: str = ""
    modelfile: str = ""

    @property
    def lacks_template(self) -> bool:
        """Ollama then runs the messages together, and the model only continues the text."""
        return self.template.strip() == "{{ .Prompt }}" and "\nRENDERER " not in self.modelfile


@dataclass(frozen=True)
class Abilities:
    chats: bool = True
    trained_context: int | None = None
    can_think: bool = False
    always_thinks: bool = False
    billions: float | None = None
    chatml_opening: str | None = None
    """How a reply begins, for a model whose messages we must put in ChatML ourselves."""


class Library:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._abilities: dict[Entry, Abilities] = {}

    async def held(self) -> list[Entry]:
        return (await self._server.fetch(_Entries, "api/tags")).models or []

    async def loaded(self) -> list[Entry]:
        return (await self._server.fetch(_Entries, "api/ps")).models or []

    async def unload(self, name: str) -> None:
        await self._server.fetch(Message, "api/generate", {"model": name, "keep_alive": 0, "stream": False})

    async def abilities(self, entry: Entry) -> Abilities:
        if entry.in_cloud:
            # Ollama may pass a question about such a model on to its cloud.
            return Abilities(chats="embed" not in entry.name)
        if entry not in self._abilities:
            shown = await self._server.fetch(_Shown, "api/show", {"model": entry.name})
            facts = shown.model_info or {}
            architecture = facts.get("general.architecture")
            context = facts.get(f"{architecture}.context_length")
            self._abilities[entry] = Abilities(
                chats=shown.capabilities is None or "completion" in shown.capabilities,
                trained_context=context if isinstance(context, int) else None,
                can_think="thinking" in (shown.capabilities or ()),
                always_thinks=architecture in ("gptoss", "gpt-oss"),
                billions=count / 1e9 if isinstance(count := facts.get("general.parameter_count"), int) else None,
                chatml_opening=await self._chatml_opening(entry) if shown.lacks_template else None,
            )
        return self._abilities[entry]

    async def _chatml_opening(self, entry: Entry) -> str | None:
        """Its vocabulary shows whether it was trained on ChatML, and whether it would begin by thinking."""
        shown = await self._server.fetch(_Shown, "api/show", {"model": entry.name, "verbose": True})
        tokens = (shown.model_info or {}).get("tokenizer.ggml.tokens") or ()
        if "<|im_start|>" not in tokens:
            return None
        return "<|im_start|>assistant\n" + "<think>\n\n</think>\n" * ("<think>" in tokens)


def find(entries: list[Entry], name: str) -> Entry | None:
    """As in Ollama, case does not count and the tag defaults to `latest`."""
    spellings = (name.lower(), f"{name.lower()}:latest")
    return next((entry for entry in entries if entry.name.lower() in spellings), None)

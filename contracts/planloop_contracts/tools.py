"""What the planner and the ledger know about a tool."""

from typing import Any, Literal

from planloop_contracts.base import Id, Message

Effects = Literal["none", "workspace", "outside"]
Need = Literal["files", "tables", "texts", "code", "templates", "remarks"]
"""`templates` are texts with placeholders. `remarks` are a table's column of sentences, or a pile of documents."""
Listing = Literal["standing", "ranked", "on_request", "never"]


class Guide(Message):
    """How a tool presents itself to the planner, and to the person who reads a plan."""

    title: str | None = None
    """A step in plain words, with arguments in braces: `Query {path}`."""
    summary: str | None = None
    """What a small model is told in place of the description, in a dozen words."""
    listing: Listing = "ranked"
    """`standing` is in every prompt. `ranked` is too, until there are more than the profile has room for.
    `on_request` is only named, until the model asks for it. `never` is for supplied plans."""
    needs: tuple[Need, ...] = ()
    """The workspace must hold one of these."""
    called_for_by: tuple[Need, ...] = ()
    """Where the workspace holds one of these, a tool that is `on_request` is `standing`."""
    reads: tuple[str, ...] = ()
    """The arguments that name files, folders or globs which exist, and which the tool reads or works on."""
    writes: tuple[str, ...] = ()
    """The arguments that name a file which it makes or changes."""
    suffixes: tuple[str, ...] = ()
    """Those of the files that it can make, unless it can make any."""
    for_tables: str | None = None
    """The tool that does its job better where the files are tables."""
    tables: tuple[str, ...] = ()
    """The arguments that take an earlier step's table."""
    request: str | None = None
    """The argument that takes a request in words, which may be the whole goal."""
    by_lines: bool = False
    """It matches lines, whatever they mean."""
    explicit: tuple[str, ...] = ()
    """The arguments that say outright what becomes of an existing file, such as `replace`."""
    prose: bool = False
    """Given a whole goal, its result is the answer as a person would want it."""
    verbatim: bool = False
    """Where it is all that a goal wants, its result is the answer. A small model garbles it in retelling it."""
    extracts: str | None = None
    """If it makes a table with a row for each document, the argument that lists the columns."""
    reports: bool = False
    """It writes a document around earlier steps' tables, and draws its charts."""
    advanced: tuple[str, ...] = ()
    """The optional arguments that a small model is not shown."""
    seconds: float | None = None
    """The least time that a step of it gets, unless the step has a `timeout`."""
    final_errors: tuple[str, ...] = ()
    """The codes of its errors that end the task, since the planner must not look for another way."""

    @property
    def asks_the_files(self) -> bool:
        """Whether it puts a request in words to files of some kind."""
        return bool(self.request and self.needs)

    @property
    def makes(self) -> set[str]:
        """The arguments that name a file which it writes without reading."""
        return set(self.writes) - set(self.reads)

    def can_make(self, path: str) -> bool:
        return bool(self.makes) and (not self.suffixes or path.lower().endswith(self.suffixes))

    @property
    def edits(self) -> set[str]:
        """The arguments that name a file which it reads and changes."""
        return set(self.writes) & set(self.reads)


class ToolSpec(Message):
    name: Id
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of its arguments."""
    effects: Effects = "none"
    repeatable: bool = True
    """Whether running it twice under one idempotency key is harmless."""
    sandboxed: bool = False
    """It runs code, so it takes one of the slots that there is a core for."""
    uses_model: bool = False
    uses_files: bool = False
    makes_calls: bool = False
    """While it runs, it has the tools in its argument `tools` called for it, each call as a step."""
    only_reads: bool = False
    """Its `outside` effects are to fetch, so a read-only agent may use it."""
    secrets: list[str] = []
    """The names of those that its configuration uses."""
    guide: Guide = Guide()
    pool: str | None = None
    """Where it has slots of its own, so that it cannot use up those of its executor's other tools."""
    refusal: str | None = None
    """Why no step may use it."""

    @property
    def arguments(self) -> dict[str, dict[str, Any]]:
        """The schema of each."""
        return {name: each for name, each in self.parameters.get("properties", {}).items() if isinstance(each, dict)}

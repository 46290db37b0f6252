"""Questions on tables, with scripted replies and with DuckDB in the test's own process."""

import tempfile
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from planloop_contracts.references import Code
from planloop_executor.tools.tables.questions import sources
from planloop_executor.tools.tables.questions.tool import query_table
from planloop_executor.tools.tables.sql import OpenTables, QueryResult
from planloop_runtime.inference.client import Model, Reply
from planloop_runtime.inference.profiles import SMALL
from planloop_workspace.tables import database
from planloop_workspace.tables.engine import Engine
from planloop_workspace.tables.model import Conventions
from tests.support.replies import Replies
from tests.support.steps import call, make_step

_loaded = {}


class _Tables(OpenTables):
    def __init__(self, step, files):
        connection = database.connect(scratch := Path(tempfile.gettempdir()))
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            contents = database.load(connection, files, Conventions(), Path(folder), for_questions=True)
        self._engine = Engine(connection, contents)
        super().__init__(step, None, {table.name: table for table in self._engine.describe()}, contents)

    async def query(self, sql, *, quiet=False):
        result = self._engine.query(Code((sql,)), self._step.settings)
        return QueryResult(**vars(result))

    async def observe(self, usage):
        return self._engine.observe(usage)


@asynccontextmanager
async def _open_here(step, named, *, for_questions):
    files = {table: await step.files.locate(source.files) for table, source in named.items()}
    key = str({table: {name: blob.name for name, blob in blobs.items()} for table, blobs in files.items()})
    if key not in _loaded:
        _loaded[key] = _Tables(step, files)
    yield _loaded[key]


async def queried(tmp_path, files, question, *queries, aids=("links", "values", "transpile"), others=None, **args):
    """The answer, the model's queries and the step. `others` holds its reply to each other prompt, by name."""
    replies, others = (
        Replies(*queries),
        {"which_analysis": "plain", "has_column": "", "same_value": "no", "reading": ""} | (others or {}),
    )

    async def send(generation, role, version, on_text):
        name = version.partition("@")[0]
        name = "reading" if generation.pattern and name == "query" else name
        return Reply(others[name]) if name in others else await replies.model.send(generation, role, version, on_text)

    step = make_step(tmp_path, files, Model(send, profile=replace(SMALL, aids=frozenset(aids))))
    with patch.object(sources, "open_tables", _open_here):
        return (
            (await call(query_table, step, question=question, **{"path": list(files)} | args)).decode(),
            replies,
            step,
        )

"""Questions on tables and texts, with scripted replies and with DuckDB in the test's own process."""

import tempfile
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from planloop_contracts.references import Code
from planloop_executor.tools.tables import query_table
from planloop_executor.tools.tables.sql import QueryResult, table_files
from planloop_runtime.inference.client import Model, Reply
from planloop_runtime.inference.profiles import SMALL
from tests.support.replies import Replies
from tests.support.steps import call, make_step
from tests.support.tables import engine_for


class _Tables:
    def __init__(self, step, engine):
        self._step, self._engine = step, engine
        self.tables = {table.name: table for table in engine.describe()}

    async def query(self, sql, *, quiet=False):
        result = self._engine.query(Code((sql,)), self._step.settings)
        for warning in () if quiet else result.warnings:
            self._step.warn(warning)
        return QueryResult(result.columns, result.rows, result.kinds, result.tables)


@asynccontextmanager
async def _open_here(step, paths, *, for_questions=False):
    files = {table: await step.files.locate(table_files(step, path)) for table, path in paths.items()}
    with tempfile.TemporaryDirectory() as scratch:
        yield _Tables(step, engine_for(files, Path(scratch), for_questions=for_questions))


async def queried(
    tmp_path, files, question, *scripted, tool=query_table.query_table, reading="", batches=False, told=(), **args
):
    """The answer, the replies and the step. `reading` is what the model makes of a short table when it reads it.

    `told` is what memory has for the step.
    """
    replies = Replies(*scripted)

    async def send(generation, role, version, on_text):
        if version.startswith("read_table"):
            return Reply(reading)
        return await replies.model.send(generation, role, version, on_text)

    step = make_step(tmp_path, files, Model(send, profile=replace(SMALL, samples=3 if batches else 1)))
    step.notes = list(told)
    with patch.object(query_table, "open_tables", _open_here):
        return (await call(tool, step, question=question, **args)).decode(), replies, step

"""Reads, cleans and saves tables in the test's own process, as the tools do in theirs."""

from planloop_contracts.limits import Limits
from planloop_contracts.references import Code
from planloop_executor.tools.tables.sql import QueryResult
from planloop_workspace.editing.cleaning import clean
from planloop_workspace.editing.model import Origin
from planloop_workspace.editing.saving import save_onto
from planloop_workspace.tables.model import Conventions
from tests.support.tables import load


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def queried(name, data, sql):
    result = load({name: data}).query(Code((sql,)), Limits())
    origin = Origin(files=[name], parts=result.tables)
    return QueryResult(result.columns, result.rows, result.kinds, result.tables).typed(origin)


def cleaned(name, data, *actions):
    return clean({name: as_bytes(data)}, list(actions), Conventions()).table


def saved(name, data, table, **options):
    """The file's new content, as text if it was given so."""
    new = save_onto(name, as_bytes(data), table, Conventions(), **options).data
    return new.decode() if isinstance(data, str) else new


def after_query(name, data, sql):
    return saved(name, data, queried(name, data, sql))


def after_cleaning(name, data, *actions):
    return saved(name, data, cleaned(name, data, *actions))

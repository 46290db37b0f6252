"""The tools that work on the workspace."""

from planloop_executor.reasoning import reason, write_code
from planloop_executor.tools import ask, basic, compare, python, query_table, search, sql

TOOLS = (
    ask.ask,
    basic.echo,
    basic.list_files,
    basic.read_file,
    basic.write_file,
    search.search,
    sql.sql,
    query_table.query_table,
    python.python,
    reason.compute,
    reason.reason,
    write_code.write_code,
    compare.compare_files,
)

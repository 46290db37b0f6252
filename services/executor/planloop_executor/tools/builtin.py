"""The tools that work on the workspace."""

from planloop_executor.tools import ask, basic, compare, compute, python, query_table, search, sql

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
    compute.compute,
    compare.compare_files,
)

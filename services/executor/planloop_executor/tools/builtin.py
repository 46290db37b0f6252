"""The tools that work on the workspace."""

from planloop_executor.reasoning import reason, write_code
from planloop_executor.tools import (
    ask,
    basic,
    clean_list,
    compare,
    draw_chart,
    python,
    query_table,
    query_texts,
    save_table,
    search,
    sql,
)

TOOLS = (
    ask.ask,
    basic.echo,
    basic.list_files,
    basic.read_file,
    basic.write_file,
    search.search,
    sql.sql,
    query_table.query_table,
    query_texts.query_texts,
    clean_list.clean_list,
    save_table.save_table,
    draw_chart.draw_chart,
    python.python,
    reason.compute,
    reason.reason,
    write_code.write_code,
    compare.compare_files,
)

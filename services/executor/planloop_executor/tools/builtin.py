"""The tools that work on the workspace."""

from planloop_executor.extraction import extract, records
from planloop_executor.reasoning import reason, write_code
from planloop_executor.repair import fix_code
from planloop_executor.tools import (
    ask,
    basic,
    clean_list,
    compare,
    draw_chart,
    files,
    grep,
    python,
    query_table,
    query_texts,
    recall,
    save_table,
    search,
    shell,
    sql,
)

TOOLS = (
    ask.ask,
    basic.echo,
    basic.list_files,
    basic.read_file,
    basic.write_file,
    search.search,
    recall.TOOL,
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
    files.edit_file,
    files.move_file,
    files.delete_file,
    grep.grep,
    shell.shell,
    extract.extract,
    records.save_records,
    fix_code.fix_code,
)

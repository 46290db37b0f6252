"""The tools that work on the workspace."""

from planloop_executor.tools.code import python, shell, skills
from planloop_executor.tools.code.repair import fix_code
from planloop_executor.tools.documents import corrected_table, extract, label_rows, mail_merge, making, records, report
from planloop_executor.tools.files import basic, compare, grep
from planloop_executor.tools.files import changes as files
from planloop_executor.tools.files.tidying.tool import tidy_files
from planloop_executor.tools.reasoning import reason, write_code
from planloop_executor.tools.tables import append_rows, clean_list, draw_chart, save_table, sql
from planloop_executor.tools.tables.changes.tool import change_table
from planloop_executor.tools.tables.compare_tables import compare_tables
from planloop_executor.tools.tables.questions.tool import query_table
from planloop_executor.tools.tables.recipes import tools as recipes
from planloop_executor.tools.texts import ask, query_texts, recall, search

TOOLS = (
    ask.ask,
    basic.echo,
    basic.list_files,
    basic.read_file,
    basic.write_file,
    search.search,
    recall.TOOL,
    sql.sql,
    query_table,
    query_texts.query_texts,
    clean_list.clean_list,
    save_table.save_table,
    append_rows.append_rows,
    change_table,
    compare_tables,
    draw_chart.draw_chart,
    making.fill_template,
    mail_merge.mail_merge,
    making.convert_file,
    report.write_report,
    python.python,
    reason.compute,
    reason.reason,
    write_code.write_code,
    compare.compare_files,
    files.edit_file,
    files.move_file,
    files.delete_file,
    tidy_files,
    grep.grep,
    shell.shell,
    skills.read_skill,
    skills.run_skill,
    extract.extract,
    extract.extract_table,
    label_rows.label_rows,
    records.save_records,
    corrected_table.corrected_table,
    fix_code.fix_code,
    recipes.saved_query,
    recipes.saved_change,
    recipes.saved_tidying,
    recipes.check_table,
)

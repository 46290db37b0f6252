"""`judge` in SQL: the model reads each row's text, and gives it a yes or no, or a label, for the SQL to work on."""

from collections.abc import Collection

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.label_rows import NO, OTHER, YES, labels_of, remark_on
from planloop_executor.tools.tables.sql import OpenTables
from planloop_executor.tools.tables.trees import conditions_in, over_rows_of, owner_of, text
from planloop_runtime.worker.context import StepContext
from planloop_workspace.changing.statements import ROW_NUMBER, refused, selection
from planloop_workspace.tables.quoting import identifier

MOST_TEXTS = 200
_LONGEST_TEXT = 2000


def judgements_in(tree: exp.Expr | None) -> list[exp.Anonymous]:
    return [call for call in tree.find_all(exp.Anonymous) if call.name.lower() == "judge"] if tree else []


async def resolve_judgements(
    tree: exp.Expr, step: StepContext, database: OpenTables, *, counted_from_one: Collection[str] = (), noun: str = ""
) -> list[str]:
    """Puts each judgement's rows in its place, so that the statement runs with no model, and gives a remark on each.

    `counted_from_one` are the tables whose first `rowid` will be 1 where it runs. `noun` names a text in remarks.
    """
    remarks, calls = [], judgements_in(tree)
    if calls and all(call.find_ancestor(exp.Group) for call in calls):
        raise refused("the groups have no names; SELECT judge(...) AS kind, and GROUP BY kind")
    for call in calls:
        is_in_change = not call.parent_select and isinstance(tree, exp.Update | exp.Delete)
        selected = selection(tree, call).expressions[0] if is_in_change else call
        column, asked = [*selected.expressions, exp.null(), exp.null()][:2]
        words = asked.expressions if isinstance(asked, exp.Array) else [asked]
        owner, select = owner_of(column, database.tables), selected.parent_select
        if not (owner and select and words and all(each.is_string and each.name for each in words)):
            raise refused("judge takes a table's column, and a question or a list of labels")
        # Put as a question, a bare word gets a no for every row.
        table, name, question = owner[0], owner[2].name, asked.name if asked.name.endswith(("?", "\uff1f")) else ""
        labels = [YES, NO] if question else list(dict.fromkeys([*(each.name for each in words), OTHER]))
        texts = await _texts_at_stake(select, table, name, database)
        rows = [row + (owner[1].name in counted_from_one) for row in texts]
        said = dict(zip(rows, await labels_of(step, question, labels, [*texts.values()]), strict=True))
        rowid = exp.column(ROW_NUMBER, table, quoted=True)
        tests = {label: rowid.isin(*[row for row in said if said[row] == label] or [-1]) for label in labels}
        cases = [exp.If(this=test, true=exp.Literal.string(label)) for label, test in tests.items()]
        call.replace(tests[labels[0]] if asked.is_string else exp.Case(ifs=cases))
        remarks.append(remark_on(noun or name, question, said.values()))
    return list(dict.fromkeys(remarks))


async def _texts_at_stake(select: exp.Select, table: str, column: str, database: OpenTables) -> dict[int, str]:
    """By `rowid`. A row that the conditions on its other cells rule out need not be read."""
    probe = over_rows_of(select, f"{identifier(table)}.{ROW_NUMBER}", f"{identifier(table)}.{identifier(column)}")
    for condition in conditions_in(probe):
        if judgements_in(condition) or any(each.name.lower() == ROW_NUMBER for each in condition.find_all(exp.Column)):
            condition.replace(exp.true())
    rows = await database.rows(text(probe))
    texts = {int(str(number)): " ".join(str(cell).split())[:_LONGEST_TEXT] for number, cell in rows if cell}
    if len(set(texts.values())) > MOST_TEXTS:
        cause = f"the model would have to read over {MOST_TEXTS} texts in {column}"
        raise PlanloopError("limit_exceeded", f"{cause}; use label_rows, and then query its table")
    return texts

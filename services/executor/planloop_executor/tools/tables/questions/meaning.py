"""`judge` in a query: the model reads each row's text, and gives it a yes or no, or a label, for SQL to work on."""

from collections import Counter

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.label_rows import OTHER, labels_of
from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.trees import conditions_in, over_rows_of, owner_of, text
from planloop_runtime.worker.context import StepContext
from planloop_workspace.tables.quoting import identifier

_MOST_TEXTS = 200
_LONGEST_TEXT = 2000


def judgements_in(tree: exp.Expr | None) -> list[exp.Anonymous]:
    return [call for call in tree.find_all(exp.Anonymous) if call.name.lower() == "judge"] if tree else []


async def judged(tree: exp.Expr, step: StepContext, context: Context) -> tuple[str, list[str]]:
    """The query with each judgement's rows in its place, so that it runs with no model, and a remark on each."""
    remarks, calls = [], judgements_in(tree)
    if all(call.find_ancestor(exp.Group) for call in calls):
        raise PlanloopError("sql_error", "the groups have no names; SELECT judge(...) AS kind, and GROUP BY kind")
    for call in calls:
        column, asked = [*call.expressions, exp.null(), exp.null()][:2]
        words = asked.expressions if isinstance(asked, exp.Array) else [asked]
        owner = owner_of(column, context.database.tables)
        if not (owner and call.parent_select and words and all(each.is_string and each.name for each in words)):
            raise PlanloopError("sql_error", "judge takes a table's column, and a question or a list of labels")
        table, name, question = owner[0], owner[2].name, asked.name if asked.is_string else ""
        labels = ["yes", "no"] if question else list(dict.fromkeys([*(each.name for each in words), OTHER]))
        texts = await _texts_at_stake(call.parent_select, table, name, context)
        said = dict(zip(texts, await labels_of(step, question, labels, [*texts.values()]), strict=True))
        rowid = exp.column("rowid", table, quoted=True)
        tests = {label: rowid.isin(*[row for row in said if said[row] == label] or [-1]) for label in labels}
        cases = [exp.If(this=test, true=exp.Literal.string(label)) for label, test in tests.items()]
        call.replace(tests["yes"] if question else exp.Case(ifs=cases))
        counts = ", ".join(f"{label or 'no answer'} {count:,}" for label, count in Counter(said.values()).most_common())
        purpose = f'for "{question}"' if question else "to label it"
        remarks.append(f"The model read each {name} {purpose} ({counts or 'no rows'}), so check its judgement.")
    return text(tree), list(dict.fromkeys(remarks))


async def _texts_at_stake(select: exp.Select, table: str, column: str, context: Context) -> dict[int, str]:
    """By `rowid`. A row that the other conditions rule out need not be read."""
    probe = over_rows_of(select, f"{identifier(table)}.rowid", f"{identifier(table)}.{identifier(column)}")
    for condition in filter(judgements_in, conditions_in(probe)):
        condition.replace(exp.true())
    rows = await context.database.rows(text(probe))
    texts = {int(str(number)): " ".join(str(cell).split())[:_LONGEST_TEXT] for number, cell in rows if cell}
    if len(set(texts.values())) > _MOST_TEXTS:
        cause = f"the model would have to read over {_MOST_TEXTS} texts in {column}"
        raise PlanloopError("limit_exceeded", f"{cause}; use label_rows, and then query its table")
    return texts

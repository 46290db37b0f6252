"""`judge(column, 'question')` in a query: the model reads each row's text, and SQL goes on with the rows that pass."""

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.label_rows import labels_of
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
    remarks = []
    for call in judgements_in(tree):
        column, question = [*call.expressions, None, None][:2]
        owner = owner_of(column, context.database.tables) if column else None
        if not (owner and owner[2].kind == "text" and question and question.is_string and call.parent_select):
            raise PlanloopError("sql_error", "judge takes a table's column of text, and a question in quotes")
        texts = await _texts_at_stake(call.parent_select, owner[0], owner[2].name, context)
        if len(set(texts.values())) > _MOST_TEXTS:
            cause = f"the model would have to read over {_MOST_TEXTS} texts in {owner[2].name}"
            raise PlanloopError("limit_exceeded", f"{cause}; use label_rows, and then query its table")
        said = await labels_of(step, question.name, ["yes", "no"], list(texts.values())) if texts else []
        passing = [number for number, answer in zip(texts, said, strict=True) if answer == "yes"]
        call.replace(exp.column("rowid", owner[0], quoted=True).isin(*passing or [-1]))
        unread = f", and gave no answer for {said.count(''):,}" * ("" in said)
        remarks.append(
            f'The model read each {owner[2].name} for "{question.name}". '
            f"It said yes to {len(passing):,} of {len(texts):,}{unread}, so check those rows."
        )
    return text(tree), remarks


async def _texts_at_stake(select: exp.Select, table: str, column: str, context: Context) -> dict[int, str]:
    """By `rowid`. A row that the other conditions rule out need not be read."""
    probe = over_rows_of(select, f"{identifier(table)}.rowid", f"{identifier(table)}.{identifier(column)}")
    for condition in filter(judgements_in, conditions_in(probe)):
        condition.replace(exp.true())
    rows = await context.database.rows(text(probe))
    return {int(str(number)): " ".join(str(cell).split())[:_LONGEST_TEXT] for number, cell in rows if cell}

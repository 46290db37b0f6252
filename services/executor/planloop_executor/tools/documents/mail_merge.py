"""The tool `mail_merge`: the model picks the rows and says which column fills each placeholder, and code fills."""

from typing import Any

from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_text
from planloop_executor.tools.documents.making import displayed, save_filled
from planloop_executor.tools.tables.questions.tool import query_table
from planloop_runtime.inference.checked import Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.placeholders import name_key, name_of, sort_placeholders
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.cells import csv_text

_TEMPLATE_CHARACTERS = 600
_TOKENS_FOR_A_PLACEHOLDER = 60


@tool(
    effects="workspace",
    uses_model=True,
    uses_files=True,
    guide=Guide(
        title="Fill {template} from {table} as {path}: {request}",
        summary="Makes a document from a template for each row that the request means; gives those rows.",
        listing="on_request",
        request="request",
        needs=("tables",),
        called_for_by=("templates",),
        reads=("template", "table"),
        writes=("path",),
        tables=("table",),
        advanced=("replace",),
        explicit=("replace",),
    ),
)
async def mail_merge(
    step: StepContext, template: str, table: str | list[str], path: str, request: str, replace: bool = False
) -> str:
    """Fills a template once for each row that the request, in words, picks. The step's table is those rows.

    `path` is a folder, or names columns, as in "letters/{name}.docx".
    """
    name = step.files.find(template)
    text = (await read_text(step, name)).text
    answer: str = await query_table.function(step, table, await _question_for(step, request), csv=True)
    # They would stand for the query alone, and leave out the filling.
    step.fixed_call = step.workings = None
    if not step.table:
        return answer
    rows = await _with_every_placeholder(step, await displayed(step, step.table), text)
    return await save_filled(step, name, path, ("the table", rows), {}, replace=replace)


async def _question_for(step: StepContext, request: str) -> str:
    """A small model's query goes astray over what else the request asks for, such as a total."""
    if not step.model.profile.terse:
        return f"List all columns of the rows that get a document here, with no totals: {request}"
    prompt = load_prompt(__package__, "which_rows").fill(request=request)
    reply = await step.model.ask(prompt, role="judge", max_tokens=step.model.profile.reply_tokens, stop=["\n"])
    rows = reply.text.removeprefix("For:").strip() or request
    step.log(f"The rows: {rows}")
    return f"List {rows}. Select all their columns."


async def _with_every_placeholder(step: StepContext, table: TypedTable, text: str) -> TypedTable:
    """With a copy of the column that the model names for each placeholder that has none of its own name."""
    lacking = {name_key(each): name_of(each) for each in sort_placeholders([text], table.columns)[1]}
    if not (blanks := list(lacking.values())):
        return table
    shown = {"template": text[:_TEMPLATE_CHARACTERS], "table": csv_text([table.columns, table.shown[0]])}
    prompt = load_prompt(__package__, "fills").fill(**shown, placeholders=", ".join(blanks))
    # Free to say that none fits, a small model always does.
    schema = object_of(**{blank: {"enum": table.columns} for blank in blanks})

    async def ask(this: Try) -> Any:
        tokens = _TOKENS_FOR_A_PLACEHOLDER * len(blanks)
        return await this.model.ask_json(prompt, schema, role="judge", max_tokens=tokens, **this.options)

    said = (await ask_checked(step.model, ask)).value
    for blank in blanks:
        step.warn(f'No column is named "{blank}", so it is filled from "{said[blank]}"; check that this is right.')
    places = [table.columns.index(said[blank]) for blank in blanks]
    return TypedTable(
        columns=[*table.columns, *blanks],
        kinds=[*table.kinds, *(table.kinds[place] for place in places)],
        rows=[[*row, *(row[place] for place in places)] for row in table.rows],
        spelled=[[*row, *(row[place] for place in places)] for row in table.shown],
    )

"""The tool `write_report`: the model writes the prose, and code places the tables and charts."""

import asyncio
import base64
import posixpath
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, get_args

from planloop_contracts.base import PlanloopError
from planloop_contracts.figures import unfounded_figures
from planloop_contracts.files import digest_of
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.support.given_tables import as_markdown, shown_table
from planloop_executor.support.illustrating import is_image
from planloop_executor.support.writing import write_text
from planloop_executor.tools.tables.draw_chart import Kind, draw
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.convert import SUFFIXES, form_of
from planloop_workspace.documents.pictures import image_markdown
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.cells import csv_text

_CHARACTERS_A_TOKEN = 3
_MAX_RESULTS, _MAX_ROWS = 20, 200


@dataclass
class _Section:
    """The part of the report that one result gets."""

    facts: str
    """What the model is shown, and its figures are checked against."""
    exhibits: list[str] = field(default_factory=list)
    """Its table and charts, as Markdown."""
    table: TypedTable | None = None
    has_chart: bool = False


@tool(
    effects="workspace",
    uses_model=True,
    guide=Guide(
        title="Write the report {path}",
        summary="Writes a Word, PDF, HTML or Markdown report on steps' results, and draws its charts.",
        listing="standing",
        needs=("tables", "texts"),
        writes=("path",),
        suffixes=SUFFIXES,
        tables=("results",),
        reports=True,
        advanced=("replace",),
        explicit=("replace",),
    ),
)
async def write_report(step: StepContext, path: str, request: str, results: list[str], replace: bool = False) -> str:
    """Writes a .docx, .pdf, .html or .md report with a section for each of `results`, which are earlier steps'.

    Their tables and charts are placed as they are, and each figure of the prose is checked against them. If the
    request wants a chart and no result is one, it draws the tables.
    """
    form_of(name := step.files.spelled(path))
    if len(results) > _MAX_RESULTS:
        raise PlanloopError("bad_arguments", f"results: give at most {_MAX_RESULTS}")
    sections, charts = await _sections(step, name, results)
    if not sections:
        raise PlanloopError("bad_arguments", "results: give an earlier step's table or text, such as a query's result")
    sources = [request, *(section.facts for section in sections)]
    prose = await _prose(step, request, sections, sources)
    if prose["chart"] != "none" and not (charts or any(section.has_chart for section in sections)):
        await _add_charts(step, name, sections, prose["chart"])

    def checked(key: str, lead: str = "") -> str:
        text = prose[key].strip()
        return "" if not text or unfounded_figures(text, sources) else lead + (" ".join(text.split()) if lead else text)

    parts = [checked("title", "# ") or f"# {PurePosixPath(name).stem}", checked("summary"), *charts]
    for number, section in enumerate(sections, 1):
        parts += [checked(f"heading {number}", "## "), checked(f"text {number}"), *section.exhibits]
    await write_text(step, name, "\n\n".join(filter(None, parts)) + "\n", replace)
    return f"Wrote {name}\n{checked('summary')}".strip()


async def _sections(step: StepContext, report: str, results: list[str]) -> tuple[list[_Section], list[str]]:
    """A chart joins the section before it. Also returns those that come before any."""
    sections = [_Section("")]
    for result in dict.fromkeys(filter(None, map(str.strip, results))):
        # The result of `draw_chart` ends with its file's name.
        named = [name for name in step.files.own if result == name or result.endswith((f" {name}", f" ./{name}"))]
        if shown := await shown_table(step, result):
            lead, table = shown
            rows = csv_text([table.columns, *table.shown])
            first = table.model_copy(update={"rows": table.shown[:_MAX_ROWS], "spelled": None})
            cut = [f"*1 - {_MAX_ROWS} / {len(table.rows)}*"] * (len(table.rows) > _MAX_ROWS)
            if cut:
                step.warn(f"The report shows the first {_MAX_ROWS} of a table's {len(table.rows):,} rows.")
            facts = f"{lead}\n{len(table.rows)} rows:\n{rows}".strip()
            sections.append(_Section(facts, [as_markdown("", first), *cut], table))
        elif "\n" not in result and (charts := list(filter(is_image, named))):
            chart = max(charts, key=len)
            address = posixpath.relpath(f"/{chart}", f"/{posixpath.dirname(report)}")
            sections[-1].exhibits.append(image_markdown(address, PurePosixPath(chart).stem))
            sections[-1].has_chart = True
        elif result in named:
            raise PlanloopError("bad_arguments", f"results: {result} is a file; query or read it in an earlier step")
        else:
            sections.append(_Section(result))
    return sections[1:], sections[0].exhibits


async def _add_charts(step: StepContext, report: str, sections: list[_Section], kind: Kind) -> None:
    """One for each table that can be drawn."""
    reason = "no result is a table of several rows"
    for section in sections:
        if not section.table or len(section.table.rows) < 2:
            continue
        try:
            picture, remarks = await asyncio.to_thread(draw, section.table, kind, "", "png")
        except PlanloopError as error:
            reason = error.message.removeprefix("table: ")
            continue
        for remark in remarks:
            step.warn(remark)
        section.exhibits.append(image_markdown(_address_of(step, report, picture), section.table.columns[-1]))
        section.has_chart = True
    if not any(section.has_chart for section in sections):
        step.warn(f"The report has no chart: {reason}.")


def _address_of(step: StepContext, report: str, picture: bytes) -> str:
    """A text cannot hold a picture, so that is saved beside it, under a name that no other picture has."""
    if form_of(report) not in ("markdown", "text"):
        return f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    address = f"{PurePosixPath(report).stem}_pictures/{digest_of(picture)[-12:]}.png"
    step.files.write(posixpath.join(posixpath.dirname(report), address), picture)
    return address


async def _prose(step: StepContext, request: str, sections: list[_Section], sources: list[str]) -> dict[str, Any]:
    profile = step.model.profile
    room = profile.result_tokens * _CHARACTERS_A_TOKEN // len(sections)
    if any(len(section.facts) > room and not section.exhibits for section in sections):
        step.warn(f"The report rests on only the first {room:,} characters of a long result.")
    shown = "\n\n".join(f"Result {n}:\n{_cut(section.facts, room)}" for n, section in enumerate(sections, 1))
    keys = ["title", *(f"{part} {n}" for n in range(1, len(sections) + 1) for part in ("heading", "text")), "summary"]
    schema = object_of(chart={"enum": ["none", *get_args(Kind)]}, **{key: {"type": "string"} for key in keys})

    async def ask(this: Try) -> Any:
        hints = "".join(f"\n{hint}" for hint in this.hints)
        prompt = load_prompt(__package__, "report").fill(results=shown, request=request + hints)
        return await this.model.ask_json(prompt, schema, max_tokens=profile.reply_tokens, **this.options)

    async def check(reply: dict[str, str]) -> list[Finding]:
        return [
            Finding(
                f"No result holds {figure}. Use only the results' own figures, and calculate none.",
                f"A passage was left out of the report, since no result holds its figure {figure}.",
            )
            for figure in unfounded_figures("\n".join(reply.values()), sources)
        ]

    prose = await ask_checked(step.model, ask, check)
    for warning in prose.warnings:
        step.warn(warning)
    return dict(prose.value)


def _cut(text: str, room: int) -> str:
    """At the end of a line, so that no figure is shown in part."""
    return text if len(text) <= room else (text[:room].rpartition("\n")[0] or text[:room].rpartition(" ")[0]) + "\n..."

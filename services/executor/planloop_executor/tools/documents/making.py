"""The tools `fill_template` and `convert_file`, which make documents with no model."""

from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace, digest_of
from planloop_contracts.limits import MIB
from planloop_contracts.phrases import listed
from planloop_contracts.tools import Guide
from planloop_executor.support.given_tables import table_source
from planloop_executor.support.illustrating import pictures_named
from planloop_executor.support.reading import name_unread, read_text
from planloop_executor.tools.files.changes import files_named
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.sandbox.parser import Parser, parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.convert import convert, form_of
from planloop_workspace.documents.formats import is_binary, kind_by_name
from planloop_workspace.documents.html import read_html
from planloop_workspace.editing.model import TypedTable

_NAMED_FILES = 10
_DISPLAYED_BYTES = 8 * MIB
_ENDINGS = {"markdown": "md", "word": "docx", "text": "txt"}
_DOCUMENTS = ("word", "pdf", "html", "slides", "opendocument", "mail")


@tool(
    effects="workspace",
    guide=Guide(
        title="Fill {template} as {path}",
        summary="Fills a template once from values, or once per table row.",
        listing="on_request",
        needs=("texts",),
        called_for_by=("templates",),
        reads=("template", "table"),
        writes=("path",),
        tables=("table",),
        advanced=("replace",),
        explicit=("replace",),
    ),
)
async def fill_template(
    step: StepContext,
    template: str,
    path: str,
    table: str | None = None,
    values: dict[str, str | int | float] | None = None,
    replace: bool = False,
) -> str:
    """Fills the placeholders of a Word, Markdown, HTML or text template: a file for each row of `table`, or just one.

    `path` may name columns, as in "letters/{name}.docx"; otherwise the files are numbered. `values` hold for all rows.
    """
    source = await table_source(step, table, "the table") if table else None
    if source and isinstance(source[1], TypedTable):
        source = source[0], await displayed(step, source[1])
    given = {key: str(value) for key, value in (values or {}).items()}
    return await save_filled(step, step.files.find(template), path, source, given, replace=replace)


async def displayed(step: StepContext, table: TypedTable) -> TypedTable:
    """A query gives 12.5 where its file shows €12.50, which is what belongs in a letter."""
    from planloop_workspace.documents.templates import as_displayed

    names = [name for name in (table.origin.files if table.origin else ()) if name in step.files.manifest]
    if table.spelled or not 0 < sum(step.files.manifest[name].size for name in names) <= _DISPLAYED_BYTES:
        return table
    files = {name: await step.files.read(name) for name in names}
    return await parse(step.settings, names[0], as_displayed, table, files, conventions_of(step))


async def save_filled(
    step: StepContext,
    name: str,
    path: str,
    source: tuple[str, bytes | TypedTable] | None,
    given: dict[str, str],
    *,
    replace: bool,
) -> str:
    from planloop_workspace.documents.templates import fill

    is_converted = PurePosixPath(path).suffix.lower() not in ("", PurePosixPath(name).suffix.lower())
    pictures = await _pictures_of(step, name) if is_converted else {}
    model = name, await step.files.read(name)
    filled = await parse(step.settings, name, fill, model, pictures, path, source, given, conventions_of(step))
    if not filled.rows:
        return step.found_nothing("the table has no rows to fill the template with")
    read = [name, *([source[0]] if source and isinstance(source[1], bytes) else [])]
    await _save(step, filled.files, read, replace)
    for warning in filled.warnings:
        step.warn(warning)
    return f"Filled {name} {filled.rows:,} time{'s' * (filled.rows > 1)}: {listed(list(filled.files), _NAMED_FILES)}"


@tool(
    effects="workspace",
    guide=Guide(
        title="Convert {path} to {to}",
        summary="Converts documents among Markdown, Word, HTML and PDF.",
        listing="standing",
        needs=("texts",),
        reads=("path",),
        writes=("to",),
        advanced=("replace",),
        explicit=("replace",),
    ),
)
async def convert_file(step: StepContext, path: str, to: str, replace: bool = False) -> str:
    """Converts a document, or those of a folder or glob, to .md, .docx, .html, .pdf or .txt. The originals stay.

    `to` is the new file's name, or an ending such as "pdf", or a folder with one, as in "out/*.pdf".
    """
    names = sorted(step.files.own) if path in ("", ".", "./") else files_named(step, path)
    targets = _targets(step, names, to)
    pictures = {name: await _pictures_of(step, name) for name in targets}
    files: dict[str, bytes] = {}
    async with Parser(step.settings) as parser:
        for name, target in targets.items():
            data, encoding = await step.files.read(name), step.settings.legacy_encoding
            made, warnings = await parser.call(name, convert, name, data, target, pictures[name], encoding)
            files |= made
            for warning in warnings:
                step.warn(warning)
    await _save(step, files, list(targets), replace)
    return f"Converted {listed([f'{name} to {target}' for name, target in targets.items()], _NAMED_FILES)}"


def _targets(step: StepContext, names: list[str], to: str) -> dict[str, str]:
    """The new name of each document. Among several files, those that need no converting are passed over."""
    wanted = PurePosixPath(to.strip())
    stem, _, ending = wanted.name.rpartition(".")
    ending = _ENDINGS.get(ending.lower(), ending)
    form = form_of(f"{stem or '*'}.{ending}")
    if len(names) > 1:
        documents = [n for n in names if kind_by_name(n) in _DOCUMENTS or n.lower().endswith((".md", ".txt"))]
        name_unread(step, "Passed over, as no documents", [name for name in names if name not in documents])
        names = [name for name in documents if not name.lower().endswith(f".{ending.lower()}")]
    if not names or (len(names) == 1 and names[0].lower().endswith(f".{ending.lower()}")):
        raise PlanloopError("bad_arguments", f"path: it names no document that is not {form} already")
    if stem and "*" not in stem and len(names) > 1:
        raise PlanloopError("bad_arguments", f"to: {len(names)} files cannot all become {to}; write *.{ending}")
    targets: dict[str, str] = {}
    for name in map(PurePosixPath, names):
        folder = wanted.parent if wanted.parent.parts or (stem and "*" not in stem) else name.parent
        target = str(folder / f"{(stem or '*').replace('*', name.stem)}.{ending}")
        if other := next((other for other, its in targets.items() if its.casefold() == target.casefold()), None):
            raise PlanloopError("bad_path", f"{other} and {name} would both become {target}")
        targets[str(name)] = target
    return targets


async def _pictures_of(step: StepContext, name: str) -> dict[str, bytes]:
    """Those that a Markdown or HTML file names."""
    if is_binary(name):
        return {}
    if kind_by_name(name) == "html":
        data, encoding = await step.files.read(name), step.settings.legacy_encoding
        text = await parse(step.settings, name, read_html, data, name, encoding, styled=True)
    else:
        text = (await read_text(step, name)).text
    return await pictures_named(step, text, name)


async def _save(step: StepContext, files: dict[str, bytes], sources: list[str], replace: bool) -> None:
    """A file that exists already with this content is no obstacle, so that a task can be run again."""
    made = {step.files.spelled(path): data for path, data in files.items()}
    if own := [name for name in made if name in sources]:
        raise PlanloopError("bad_path", f"{own[0]} is what the new files are made from; choose another name")
    await step.files.locate(existing := [name for name in made if name in step.files.manifest and not replace])
    if taken := [name for name in existing if step.files.content_digest(name) != digest_of(made[name])]:
        raise PlanloopError(
            "file_exists", f"{listed(taken, _NAMED_FILES)} exists already; choose another name, or set replace"
        )
    for name, data in made.items():
        step.files.write(name, data)
    check_workspace(step.files.own, step.settings)
    for name in sources:
        step.cite(name)

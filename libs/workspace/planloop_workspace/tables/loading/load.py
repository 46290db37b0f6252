"""Loads files of one shape into one typed DuckDB table."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.files.sources import open_sources
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.layout.rows import Layout
from planloop_workspace.tables.loading.bulk import read_in_bulk
from planloop_workspace.tables.loading.staging import STAGING, Batch
from planloop_workspace.tables.loading.tidying import tidy
from planloop_workspace.tables.model import FILE_COLUMN, PLACE, PLACES_OF, Contents, Conventions, Loaded, Remark
from planloop_workspace.tables.parts import open_parts
from planloop_workspace.tables.quoting import identifier, literal, table_name
from planloop_workspace.tables.source import Source

_MAX_PARTS = 12
_MAX_FILE_REMARKS = 10


@dataclass
class _Stack:
    """The rows of one table, from all of its files."""

    part: str = ""
    with_places: bool = False
    batches: dict[object, Batch] = field(default_factory=dict)
    parquet: dict[str, Path] = field(default_factory=dict)
    shapes: dict[str, set[str]] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    by_record: set[str] = field(default_factory=set)
    """The files whose rows name their own fields, and leave out those for which they have no value."""


class Loader:
    """Makes tables in the current database, and lists them in `contents`."""

    def __init__(self, database: duckdb.DuckDBPyConnection, conventions: Conventions, scratch: Path) -> None:
        self._database = database
        self._conventions = conventions
        self._scratch = scratch
        self.contents = Contents()

    def load(self, name: str, files: Mapping[str, Path], is_wanted: Callable[[str], bool]) -> None:
        """Makes the table `name` of each file's first table, and one of each other that is wanted by its own name."""
        stacks = {name: _Stack()}
        with self._staging():
            for file, data in self._opened(files, stacks[name]):
                sources = open_sources(file, data, self._conventions.legacy_encoding)
                # Where a table is named after its file, a sheet of that name is what a query means by it.
                namesakes = [each for each in sources if name != "t" and each.part.lower() == name]
                self._gather(stacks[name], namesakes[0].by_name() if namesakes else sources[0].as_first())
                for source in sources:
                    for alias in dict.fromkeys(filter(None, (source.part, source.title))):
                        if (alias := self._listed(alias)) != name and is_wanted(alias):
                            if alias in self.contents.tables:
                                raise PlanloopError("sql_error", f"two files have a table {alias}; query one at a time")
                            self._gather(stacks.setdefault(alias, _Stack(source.part)), source.by_name())
            _require_rows(stacks.values(), files)
            for table, stack in stacks.items():
                self._create(table, stack, list(files))

    def load_for_questions(self, name: str, files: Mapping[str, Path], taken: Collection[str]) -> None:
        """Makes a tidied table of each sheet or nested list, with each row's place, under names that are not taken."""
        stacks = {"": _Stack(with_places=True)}
        with self._staging():
            for file, data in self._opened(files, stacks[""]):
                for part, source in open_parts(
                    file, data, self._conventions.legacy_encoding, alone=len(files) == 1
                ).items():
                    self._gather(stacks.setdefault(part, _Stack(source.part, with_places=True)), source)
            _require_rows(stacks.values(), files)
            made = self.contents.tables
            for part, stack in [(part, stack) for part, stack in stacks.items() if stack.shapes][:_MAX_PARTS]:
                others = {*taken, *made} - (set() if stacks[""].shapes or name in made else {name})
                table = table_name(part, others) if part else name
                self._create(table, stack, list(files))
                made[table] = made[table].model_copy(
                    update={"remarks": tidy(self._database, table, made[table].remarks)}
                )
                if stack.batches:
                    # Among the columns, it would show in `*`, and make every row distinct.
                    own, places = identifier(table), identifier(PLACES_OF + table)
                    self._database.execute(f"CREATE TABLE {places} AS SELECT {PLACE} FROM {own}")
                    self._database.execute(f"ALTER TABLE {own} DROP {PLACE}")

    def load_source(self, name: str, source: Source) -> Layout | None:
        """Makes one table, with each row's place, unless the source is empty."""
        with self._staging():
            layout = self._gather(stack := _Stack(with_places=True), source)
            self._create(name, stack, [source.name])
        return layout

    @contextmanager
    def _staging(self) -> Iterator[None]:
        self._database.execute(f"ATTACH ':memory:' AS {STAGING}")
        yield
        self._database.execute(f"DETACH {STAGING}")

    def _listed(self, part: str) -> str:
        """As it was first spelled, since DuckDB takes no notice of case."""
        for known in (*self.contents.parts, *self.contents.tables, "t"):
            if known.lower() == part.lower():
                return known
        self.contents.parts.append(part)
        return part

    def _opened(self, files: Mapping[str, Path], stack: _Stack) -> Iterator[tuple[str, bytes]]:
        """Each file with its content, apart from Parquet, which goes on the stack as it is."""
        for file, path in files.items():
            if format_of(file) != "parquet":
                yield file, path.read_bytes()
                continue
            try:
                described = self._database.execute(f"DESCRIBE FROM read_parquet({literal(str(path))})").fetchall()
            except duckdb.Error:
                raise PlanloopError("bad_table", f"{file} is not a whole Parquet file; export it again") from None
            stack.parquet[file], stack.shapes[file] = path, {column.lower() for column, *_ in described}

    def _gather(self, stack: _Stack, source: Source) -> Layout | None:
        bulk = read_in_bulk(self._database, source, self._scratch)
        try:
            layout = bulk.layout if bulk else Layout(source)
        except PlanloopError as error:
            if error.code != "empty_table":
                raise
            stack.remarks.append(Remark(text=f"{error.message}."))
            return None
        fresh = Batch(self._database, self._scratch, source, layout)
        batch = stack.batches.setdefault((source.separator, *layout.columns), fresh)
        batch.add_rows(bulk.first_rows if bulk else layout.data())
        if bulk:
            batch.add_select(bulk.select)
            batch.add_rows(bulk.last_rows)
        batch.end_file(source)
        stack.shapes[source.name] = {column.lower() for column in layout.columns if column not in layout.unnamed}
        stack.remarks += layout.remarks()
        if source.header:
            stack.by_record.add(source.name)
        return layout

    def _create(self, name: str, stack: _Stack, files: list[str]) -> None:
        if not stack.shapes:
            return
        _require_one_shape(stack)
        remarks = sorted((remark for remark in stack.remarks if not remark.column), key=lambda remark: remark.is_note)
        if len(remarks) > _MAX_FILE_REMARKS:
            text = f"{len(remarks) - _MAX_FILE_REMARKS:,} more such remarks on these files are left out."
            remarks[_MAX_FILE_REMARKS:] = [Remark(text=text, is_note=remarks[_MAX_FILE_REMARKS].is_note)]
        remarks += [remark for remark in stack.remarks if remark.column][: 10 * _MAX_FILE_REMARKS]
        stacked = len(files) > 1 and not any(FILE_COLUMN in shape for shape in stack.shapes.values())
        selects = [
            f"SELECT *{f', {literal(file)} AS {FILE_COLUMN}' * stacked} FROM read_parquet({literal(str(path))})"
            for file, path in stack.parquet.items()
        ]
        for batch in stack.batches.values():
            select, on_columns = batch.typed_select(self._conventions, stacked=stacked, with_places=stack.with_places)
            selects.append(select)
            remarks += on_columns
        self._database.execute(f"CREATE TABLE {identifier(name)} AS {' UNION ALL BY NAME '.join(selects)}")
        self.contents.tables[name] = Loaded(part=stack.part or name, files=files, remarks=remarks)


def _require_rows(stacks: Collection[_Stack], files: Collection[str]) -> None:
    if not any(stack.shapes for stack in stacks):
        raise PlanloopError("empty_table", f"{', '.join(list(files)[:5])}: empty, with not even a header")


def _require_one_shape(stack: _Stack) -> None:
    (first, expected), *others = stack.shapes.items()
    for file, columns in others:
        if columns != expected and not (columns & expected and {file, first} <= stack.by_record):
            raise PlanloopError(
                "bad_table",
                f"{first} and {file} cannot be stacked, since only one of them has "
                f"{', '.join(map(repr, sorted(columns ^ expected)[:5]))}; name one file, or narrow the glob",
            )

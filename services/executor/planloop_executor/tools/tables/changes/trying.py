"""What statements would do to a file. Nothing is written yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_executor.tools.tables.recipes.reading import usage_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_workspace.changing.model import Inputs, Outcome
from planloop_workspace.changing.statements import parse_statements, tables_named
from planloop_workspace.tables.quoting import table_name


@dataclass(frozen=True)
class Change:
    code: Code
    trees: list[exp.Expr]
    inputs: Inputs
    outcome: Outcome
    judgements: Sequence[str] = ()
    """A remark for each `judge` that it had. Its rows then hold for this very data only."""


async def reading(step: StepContext, inputs: Inputs, others: dict[str, str], names: list[str]) -> Inputs:
    """With those of the names that are other tables, by their names in SQL or their paths."""
    own = table_name(PurePosixPath(inputs.name).stem, ())
    known = {path.lower(): path for path in step.files.manifest} | others
    wanted = (name for name in names if name in known and name not in (own, *inputs.others))
    read = {name: (known[name], await step.files.read(known[name])) for name in wanted}
    return replace(inputs, others=inputs.others | read)


async def tried(step: StepContext, inputs: Inputs, others: dict[str, str], code: Code) -> Change:
    """Works the change out, and writes nothing."""
    from planloop_workspace.changing.change import change

    trees = parse_statements(code, datetime.now().astimezone())
    inputs = await reading(step, inputs, others, sorted(tables_named(trees)))
    outcome = await parse(step.settings, inputs.name, change, inputs, trees, usage_of(trees, []))
    for path in outcome.files.keys() - {inputs.name}:
        if step.files.spelled(path) in step.files.manifest:
            raise PlanloopError("file_exists", f"{path} exists already, and COPY only makes new files")
    return Change(code, trees, inputs, outcome)

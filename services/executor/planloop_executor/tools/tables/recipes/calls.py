"""Builds the fixed call that a step reports for the SQL that it ran."""

from collections.abc import Mapping

from pydantic import JsonValue

from planloop_contracts.recipes import VALUES, FixedCall
from planloop_contracts.references import Code, Reference, escape, text_of
from planloop_executor.tools.tables.recipes.reading import lift_values, statements_in
from planloop_workspace.tables.expectations import Expected

SAVED_QUERY, SAVED_CHANGE, SAVED_TIDYING = "saved_query", "saved_change", "saved_tidying"


def fixed_call(
    tool: str,
    code: Code,
    expects: Mapping[str, Expected] | None = None,
    **args: JsonValue,
) -> FixedCall | None:
    """The SQL becomes the argument `sql`, and `args` are the others, as a plan writes them.

    None for SQL with references, which a person wrote and gave its inputs.
    """
    if len(code.parts) != 1 or not isinstance(sql := code.parts[0], str):
        return None
    lifted = lift_values(sql, statements_in(sql))
    written: dict[str, JsonValue] = {name: value for name, value in args.items() if value}
    written["sql"] = lifted.template
    if expects:
        references = {text_of(each.default): str(Reference(VALUES, (name,))) for name, each in lifted.values.items()}
        written["expects"] = expectations_as_written(expects, references)
    return FixedCall(tool=tool, args=written, values=lifted.values)


def expectations_as_written(expects: Mapping[str, Expected], references: Mapping[str, str]) -> JsonValue:
    """A filter follows the input that it came from. `references` has each by its value."""

    def written(expected: Expected) -> JsonValue:
        changes = {
            "sheet": expected.sheet and escape(expected.sheet),
            "filters": {
                name: [references.get(v, escape(v)) for v in texts] for name, texts in expected.filters.items()
            },
            "categories": {name: list(map(escape, texts)) for name, texts in expected.categories.items()},
        }
        return expected.model_copy(update=changes).model_dump(exclude_defaults=True)

    return {name: written(expected) for name, expected in expects.items()}

"""The JSON Schemas that planloop gives to models."""

import sys
from dataclasses import replace

from planloop_contracts.schemas import object_of
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_executor.tools.builtin import TOOLS
from planloop_executor.tools.documents.fields import Field
from planloop_planner.loop import next_turn
from planloop_planner.turns.schema import StepsSchema, turn_schema
from planloop_runtime.inference.profiles import LARGE, SMALL
from tests.support.planning import job_of
from tests.support.replies import Replies

_TABLES, _TEXTS = {"pets.csv": "name,kg\nRex,30\n"}, {"note.txt": "The lead broke."}
_FOLDERS = {"tables": _TABLES, "texts": _TEXTS, "mixed": {**_TABLES, **_TEXTS, "app.py": "print(1)\n"}}
_HOLDERS = ("object", "array")
FOREIGN_ARGUMENTS = {
    "digits": {"type": "string", "pattern": r"^\d+\s\w$"},
    "pattern": {"type": "string", "pattern": "[a-z]+"},
    "long": {"type": "string", "maxLength": 10_000},
    "many": {"type": "array", "items": {}, "maxItems": 2000},
}
"""As MCP servers write them, and llama.cpp refuses them."""


async def own_schemas(folder):
    """By a name for each: the planner's turns, each tool's arguments, and the replies that tools ask for."""
    specs = [*(each.spec for each in TOOLS), *LEDGER_TOOLS.values()]
    specs.append(specs[0].model_copy(update={"name": "foreign", "parameters": object_of(**FOREIGN_ARGUMENTS)}))
    schemas = {spec.name: spec.parameters for spec in specs}
    steps = StepsSchema(specs, specs[:1], ["a", "b"], range(1, 13))
    schemas["every tool"] = turn_schema(["steps", "answer"], steps, SMALL.aids)
    schemas["a file that is owed"] = turn_schema(
        ["steps"], StepsSchema(specs, specs, [], range(1, 13)), (), owed="a.csv"
    )
    for kind, files in _FOLDERS.items():
        for profile in (SMALL, replace(LARGE, aids=LARGE.aids - {"native_tools"})):
            (workspace := folder / f"{kind}-{profile.name}").mkdir()
            replies = Replies({"cannot": "No."}, profile=profile)
            await next_turn(job_of(workspace, "Go", replies, files))
            schemas[workspace.name] = replies.calls[0].json_schema
    for module in [name for name in sys.modules if name.startswith(("planloop_executor.tools", "planloop_planner"))]:
        constants = {name: each for name, each in vars(sys.modules[module]).items() if isinstance(each, dict)}
        schemas |= {f"{module}.{name}": each for name, each in constants.items() if each.get("type") in _HOLDERS}
    lines = Field("lines", "list", parts=(Field("", "record", parts=(Field("item", "text"), Field("sum", "text"))),))
    return schemas | {"extraction": Field("", "record", parts=(lines,)).reply_schema()}

"""A user's executor for tools that a benchmark item only describes. Each notes its call, waits, and reports success.

python item_tools.py HOME NAME TOOLS_AS_JSON CALLS_FILE SECONDS
"""

import asyncio
import json
import keyword
import sys
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

import planloop

_TYPES = {"string": str, "integer": int, "float": float, "boolean": bool, "dict": dict[str, Any]}


def type_of(schema: dict[str, Any]) -> Any:
    if schema["type"] in ("array", "tuple"):
        return list[type_of(schema["items"])] if "items" in schema else list[Any]  # type: ignore[misc]
    return Literal[tuple(schema["enum"])] if "enum" in schema else _TYPES.get(schema["type"], Any)


def stand_in(described: dict[str, Any], calls: Path, seconds: float) -> Any:
    properties, required = described["parameters"]["properties"], described["parameters"].get("required", [])
    names = {name.strip("_") + "_" * keyword.iskeyword(name.strip("_")): name for name in properties}

    async def function(**arguments: Any) -> str:
        given = {names[name]: value for name, value in arguments.items() if value is not None}
        with calls.open("a", encoding="utf-8") as log:
            print(json.dumps({described["name"]: given}), file=log)
        await asyncio.sleep(seconds)
        return f"Done: {json.dumps(given)}"

    function.__name__, function.__doc__ = described["name"].replace(".", "_"), described["description"]
    function.__annotations__ = {
        name: Annotated[type_of(properties[known]), Field(description=properties[known].get("description"))]
        for name, known in names.items()
    }
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=Parameter.empty if known in required else None)
        for name, known in names.items()
    ]
    function.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return planloop.tool(effects="outside", repeatable=True)(function)


if __name__ == "__main__":
    home, executor, tools, calls_file, wait = sys.argv[1:]
    served = [stand_in(described, Path(calls_file), float(wait)) for described in json.loads(tools)]
    planloop.serve(*served, name=executor, home=home)

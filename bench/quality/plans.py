"""Plans that are supplied in place of the planner's, so that one stage is measured alone."""

from pathlib import Path
from string import Template
from typing import Any

from bench.quality.data import Item
from bench.quality.scorer import files_to_change
from planloop_contracts.references import escape

Steps = list[dict[str, Any]]

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".log", ".sqlite", ".parquet")
_DEFAULT_ARGUMENTS = {
    "query_table": {"path": "$tables", "question": "$goal"},
    "change_table": {"path": "$target", "request": "$goal"},
    "fix_code": {"problem": "$goal", "test": "python -m unittest"},
}


def one_step(tool: str, arguments: dict[str, Any]) -> Steps:
    """`arguments` add to the tool's usual ones, and a null takes one out."""
    merged = _DEFAULT_ARGUMENTS.get(tool, {"question": "$goal"}) | arguments
    return [{"id": "solve", "tool": tool, "args": {name: value for name, value in merged.items() if value is not None}}]


def plan_for(steps: Steps, item: Item, workspace: Path) -> dict[str, Any]:
    """The plan, with this item's goal and files in place of $goal, $files, $tables and $target."""
    files = sorted(path.relative_to(workspace).as_posix() for path in workspace.rglob("*") if path.is_file())
    tables = [name for name in files if name.endswith(_TABLE_SUFFIXES)]
    target = item.check.get("file") or min(files_to_change(item, workspace) or tables or files, default="")
    texts = {"goal": escape(item.goal), "target": target}
    lists = {"$files": files, "$tables": tables[0] if len(tables) == 1 else tables}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: filled(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [filled(inner) for inner in value]
        if isinstance(value, str):
            return lists[value] if value in lists else Template(value).safe_substitute(texts)
        return value

    return {"steps": filled(steps)}

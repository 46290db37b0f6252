"""A run's wrong work items in full, for sorting them by cause."""

import json
from textwrap import indent

from bench.quality.data import Item
from bench.quality.results import Run


def failures(items: list[Item], run: Run, characters: int) -> str:
    """Each text is cut to so many `characters`, of which half are from its end."""

    def line(heading: str, value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if len(text) > characters:
            text = f"{text[: characters // 2]} [...] {text[-characters // 2 :]}"
        return f"{heading}: {indent(text, '    ').lstrip()}"

    rows, lines = run.rows(items), []
    for item in items:
        if item.key not in rows or rows[item.key]["score"]["right"]:
            continue
        attempt = rows[item.key]["attempt"]
        lines += [f"\n## {item.id}", line("Goal", item.goal), line("Expected", item.expected)]
        told = attempt | {"changed_unasked": rows[item.key]["changed_unasked"]}
        names = ("answer", "outcome", "error", "warnings", "changed_unasked")
        lines += [line(name.replace("_", " ").capitalize(), told[name]) for name in names if told[name]]
        for step in attempt["steps"]:
            lines += [line(f"Step {step['id']}, {step['tool']}", step["args"]), line("  Result", step["result"])]
        for number, call in enumerate(attempt["calls"], 1):
            lines += [line(f"Call {number}, {call['by']}", call["message"]), line("  Reply", call["reply"])]
    return "\n".join(lines) or "No item was wrong."

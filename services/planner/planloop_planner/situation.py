"""Everything that a plan is written for, and how it is put to the model."""

import json
import re
from dataclasses import dataclass
from typing import Any

from planloop_contracts.files import Manifest
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.plan import Step
from planloop_contracts.references import escape, text_of
from planloop_contracts.tools import ToolSpec
from planloop_planner.survey import Survey
from planloop_planner.wording import Wording, without_urls

TAUGHT = frozenset({"ask", "compute", "query_table", "search", "read_file", "compare_files", "write_file", "python"})
"""The tools that the prompts explain."""
_GOAL_CHARACTERS = 2400
_SHORT_TEXT_BYTES = 2000
_LONG_TEXT_BYTES = 6000
_HAS_SUMS = re.compile(
    r"(?<![\w.-])\d|\b(?:how (?:much|many|long|far|old|fast)|total|sum|average|difference|percent\w*|cost"
    r"|times|plus|minus|half|twice|calculate|compute|work out)\b",
    re.I,
)
_NEEDS_CODE = re.compile(
    r"\b(?:python|code (?:to|that)|script|chart|plot|graph|primes?|fibonacci|digits|hash|logs?|rename|delete|zip"
    r"|sort|alphabetical\w*|dedup\w*|duplicates?|upper ?case|lower ?case|reverse|random|json|png|svg|xlsx"
    r"|(?:many|number of|most \w+|longest|shortest) (?:\w+ )?(?:words?|lines?|characters|letters|times)"
    r"|count the (?:words|lines))\b",
    re.I,
)


@dataclass(frozen=True)
class Situation:
    request: PlanRequest
    wording: Wording
    survey: Survey
    files: Manifest
    lessons: list[str]
    without_code: bool = False
    """The model only repeated code that failed, so it is offered just the tools that take a question."""

    @property
    def tools(self) -> dict[str, ToolSpec]:
        return {tool.name: tool for tool in self.request.tools}

    @property
    def goal(self) -> str:
        """With all that people have added to it."""
        return "\n".join([self.request.goal.strip(), *self.request.constraints, *self.request.comments])

    @property
    def goal_template(self) -> str:
        """What `{{goal}}` in the model's plan stands for."""
        inputs = [f"{escape(name)}: {{{{inputs.{name}}}}}" for name in self.request.inputs]
        return "\n".join([escape(self.goal), *inputs])

    @property
    def offered(self) -> list[ToolSpec]:
        """The tools that can apply."""
        mending = {failure.step.tool for failure in self.request.failures}
        words = re.sub(r"\S+\.(?!png|svg|json|log)\w+", "", self.goal)
        texts = [text.path for text in self.survey.texts if text.path in self.wording.named]
        has_long_text = any(self.files[path].size > _LONG_TEXT_BYTES for path in texts)
        names_short_texts = bool(texts) and all(self.files[path].size <= _SHORT_TEXT_BYTES for path in texts)
        applies = {
            "query_table": bool(self.survey.tables),
            "sql": bool(self.survey.tables) and bool(re.search(r"\b(?:sql|SQL|SELECT)\b", self.goal)),
            "search": bool(self.survey.texts) and not names_short_texts,
            "read_file": bool(self.survey.texts or self.survey.tables),
            "compare_files": len(self.survey.texts) + len(self.survey.tables) > 1,
            "list_files": bool(self.files) and bool(re.search(r"\bfiles\b", self.goal)),
            "write_file": self.wording.may_write,
            # A small model's scripts mostly fail, so it is offered one only where the other tools fall short.
            "python": bool(mending or _NEEDS_CODE.search(words)) or (has_long_text and not self.wording.asks),
            "compute": bool(mending) or bool(_HAS_SUMS.search(without_urls(self.goal))) or bool(self.request.inputs),
            "echo": "ask" not in self.tools,
            "reason": False,
            "write_code": False,
        }
        usable = [tool for tool in self.request.tools if not tool.refusal]
        tools = [t for t in usable if applies.get(t.name, t.is_cued_by(self.goal)) or t.name in mending]
        return [tool for tool in tools if tool.uses_model or not self.without_code] or tools

    def describe(self) -> str:
        request = self.request
        lines = [self.survey.describe()]
        lines += [f"Tool {_signature(tool)}" for tool in self.offered if tool.name not in TAUGHT]
        lines += [f"Input {{{{inputs.{name}}}}} = {brief(text_of(v), 80)}" for name, v in request.inputs.items()]
        if request.read_only:
            lines.append(f"Never change: {', '.join(request.read_only)}")
        lines += [f"Lesson: {brief(lesson, 240)}" for lesson in self.lessons]
        lines.append(f"Goal: {brief(request.goal, _GOAL_CHARACTERS)}")
        lines += [f"Constraint: {brief(constraint, 400)}" for constraint in request.constraints]
        return "\n".join(lines)


def brief(text: str, limit: int) -> str:
    """On one line, and with a mark in place of the middle of a long one."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} [...] {line[-limit // 2 :]}"


def step_text(step: Step, limit: int) -> str:
    """As the model writes steps."""
    written = step.model_dump(include={"id", "tool", "args", "objective"}, exclude_none=True)
    text = json.dumps(written, ensure_ascii=False, separators=(",", ":"))
    return text if len(text) <= limit else brief(text, limit)


def _signature(tool: ToolSpec) -> str:
    properties: dict[str, Any] = tool.parameters.get("properties", {})
    arguments = ", ".join(f"{name}: {schema.get('type', 'value')}" for name, schema in properties.items())
    return f"{tool.name}({arguments}): {brief(tool.description, 240)}"

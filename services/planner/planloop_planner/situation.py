"""Everything that a plan is written for, and how it is put to the model."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from planloop_contracts.files import Manifest
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.plan import Step
from planloop_contracts.references import escape, text_of
from planloop_contracts.team_tools import MATERIAL
from planloop_contracts.tools import ToolSpec
from planloop_planner.file_work import file_tools_applying
from planloop_planner.own_tools import bears_on, fitting, is_asked_for
from planloop_planner.survey import Survey
from planloop_planner.wording import CHART, CHART_SUFFIXES, CODE, TIDIES, Wording, key_words, without_urls
from planloop_runtime.signatures import signature
from planloop_runtime.versions import revised_description
from planloop_workspace.documents.formats import is_packed

TAUGHT = frozenset(
    {"ask", "compute", "write_code", "python", "query_table", "query_texts", "search", "read_file", "compare_files"}
    | {"clean_list", "save_table", "draw_chart", "write_file"}
)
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
    r"\b(?:python|code (?:to|that)|script|primes?|fibonacci|digits|hash|rename|delete|zip|reverse|random|split"
    r"|(?:many|number of|most \w+|longest|shortest) (?:\w+ )?(?:words?|characters|letters)"
    r"|count the (?:words|lines))\b",
    re.I,
)
_ASKS_FOR_CODE = re.compile(r"\b(?:write|implement|complete|fix)\b[^.\n]{0,40}\bfunction\b|\bdef \w+\(", re.I)
_REPEATS = re.compile(r"\b(?:remove|drop|more than once|twice|unique)\b", re.I)
_DUPLICATES = re.compile(
    r"\bde-?dup|\b(?:drop|remove|without|no)\b[^.]{0,30}\b(?:duplicat|repeat)|\bkeep (?:only )?the first\b", re.I
)
_SUMS_UP = re.compile(
    r"\b(?:total|sum|count|average|how many|merge|combine|join|more than \d|less than \d|where)\b", re.I
)
_SEVERAL = re.compile(r"\b(?:and|also|then|both|each|after that|finally|as well)\b", re.I)
_CALCULATION = re.compile(r"\d ?[*+%\u00d7]|\d / \d|\bwork out\b")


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
        if self.request.depth and list(self.request.inputs) == [MATERIAL]:
            return f"{{{{inputs.{MATERIAL}}}}}\n\n{escape(self.goal)}"
        return escape(self.goal) + self.inputs_template

    @property
    def inputs_template(self) -> str:
        return "".join(f"\n{escape(name)}: {{{{inputs.{name}}}}}" for name in self.request.inputs)

    @cached_property
    def offered(self) -> list[ToolSpec]:
        """The tools that can apply."""
        mending = {failure.step.tool for failure in self.request.failures}
        applies = self._applying(bool(mending))
        usable = [tool for tool in self.request.tools if not tool.refusal]
        own = fitting([tool for tool in usable if tool.name not in applies and not tool.cue], self.goal)
        if not mending and any(is_asked_for(tool, self.goal) for tool in own):
            # A small model would rather work a thing out than call the tool that is there for it.
            applies |= {"compute": bool(_CALCULATION.search(self.goal)), "python": False, "write_code": False}
        tools = [
            tool
            for tool in usable
            if applies.get(tool.name, tool.is_cued_by(self.goal) if tool.cue else tool in own) or tool.name in mending
        ]
        return [tool for tool in tools if tool.uses_model or not self.without_code] or tools

    @property
    def own_tools(self) -> list[ToolSpec]:
        """Those on offer that the user has added."""
        built_in = self._applying(False)
        return [tool for tool in self.offered if tool.name not in built_in and not tool.cue]

    @property
    def is_only_calls(self) -> bool:
        """The goal asks several things of the user's own tools, and has no use for the workspace."""
        own, wanted = self.own_tools, key_words(self.goal)
        shared = (entry.words & wanted for entry in (*self.survey.tables, *self.survey.texts))
        uses_files = self.wording.named or self.wording.targets or any(len(words) > 1 for words in shared)
        return bool(_SEVERAL.search(self.goal)) and not uses_files and any(bears_on(tool, self.goal) for tool in own)

    @cached_property
    def engines(self) -> list[str]:
        """The backends and models that the goal asks for, where there is a choice."""
        offered = self.request.engines if len(self.request.engines) > 1 else []
        names = {engine.partition("/")[2]: engine for engine in offered}
        names |= {backend: backend for backend in (engine.partition("/")[0] for engine in offered)}
        names |= {engine: engine for engine in offered}
        asked = r"\b(?:use|using|with|on|by|via|model|backend)\s+(?:the\s+)?{}(?![\w/:-]|\.\w)"
        return sorted(
            {engine for name, engine in names.items() if re.search(asked.format(re.escape(name)), self.goal, re.I)}
        )

    def _applying(self, mending: bool) -> dict[str, bool]:
        """For each built-in tool."""
        goal, wording, survey = self.goal, self.wording, self.survey
        texts = [text.path for text in survey.texts if text.path in wording.named]
        has_long_text = any(self.files[path].size > _LONG_TEXT_BYTES for path in texts if not is_packed(path))
        names_short_texts = bool(texts) and all(self.files[path].size <= _SHORT_TEXT_BYTES for path in texts)
        has_notes = bool(survey.texts) or any(table.path.endswith((".md", ".txt")) for table in survey.tables)
        readable = [entry for entry in (*survey.texts, *survey.tables) if entry.path in self.files]
        wants_code = bool(_ASKS_FOR_CODE.search(goal)) and "write_code" in self.tools
        pictures = [path for path in wording.targets if path.lower().endswith(CHART_SUFFIXES)]
        names_only_pictures = bool(pictures) and pictures == wording.targets
        without_files = re.sub(r"(?<!\S)\S+\.\w+", "", goal)
        needs_code = bool(_NEEDS_CODE.search(without_files)) or (has_long_text and not wording.asks)
        can_clean = any(table.path in self.files for table in survey.tables) and "clean_list" in self.tools
        # A model's SQL for the first of each duplicate seldom runs.
        only_cleans = can_clean and wording.must_write and _DUPLICATES.search(goal) and not _SUMS_UP.search(goal)
        return {
            "ask": not (wants_code and CODE.search(goal)),
            "query_table": bool(survey.tables) and (mending or not only_cleans),
            "sql": bool(survey.tables) and bool(re.search(r"\b(?:sql|SQL|SELECT)\b", goal)),
            "clean_list": can_clean and bool(TIDIES.search(goal) or _REPEATS.search(goal)),
            "query_texts": has_notes and not names_short_texts,
            "search": has_notes and not names_short_texts,
            "read_file": bool(readable),
            "compare_files": len(readable) > 1,
            "list_files": bool(self.files)
            and bool(re.search(r"\b(?:list|what|which|many)\b.{0,9} files (?:are|in|do)", goal, re.I)),
            "write_file": wording.may_write and not names_only_pictures,
            "save_table": wording.may_write and bool(survey.tables) and not names_only_pictures,
            "draw_chart": wording.may_write and bool(pictures or (CHART.search(goal) and not wording.targets)),
            # A small model's scripts mostly fail, so it is offered one only where the other tools fall short.
            "python": mending or (needs_code and not wants_code),
            "write_code": wants_code,
            "compute": mending
            or (bool(_HAS_SUMS.search(without_urls(goal)) or self.request.inputs) and not wants_code),
            "echo": "ask" not in self.tools,
            "reason": False,
            **file_tools_applying(goal, wording, bool(self.files)),
        }

    def describe(self) -> str:
        request = self.request
        lines = [*filter(None, [request.briefing]), self.survey.describe()]
        if self.engines:
            lines.append(f"Engines: {', '.join(self.engines)}. Give one to a step only where the goal says so.")
        lines += [f"Tool {signature(tool)}" for tool in self.offered if not is_taught(tool)]
        return "\n".join([*lines, *self.describe_goal()])

    def describe_goal(self) -> list[str]:
        request = self.request
        lines = [f"Input {{{{inputs.{name}}}}} = {brief(text_of(v), 80)}" for name, v in request.inputs.items()]
        if request.read_only:
            lines.append(f"Never change: {', '.join(request.read_only)}")
        lines += [f"Lesson: {brief(lesson, 240)}" for lesson in self.lessons]
        lines.append(f"Goal: {brief(request.goal, _GOAL_CHARACTERS)}")
        lines += [f"Constraint: {brief(constraint, 400)}" for constraint in request.constraints]
        return lines


def is_taught(tool: ToolSpec) -> bool:
    """The prompts explain a tool as it was packaged."""
    return tool.name in TAUGHT and revised_description(tool) is None


def brief(text: str, limit: int) -> str:
    """On one line, and with a mark in place of the middle of a long one."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} [...] {line[-limit // 2 :]}"


def step_text(step: Step, limit: int) -> str:
    """As the model writes steps."""
    written = step.model_dump(include={"id", "tool", "args", "objective", "agent"}, exclude_none=True)
    text = json.dumps(written, ensure_ascii=False, separators=(",", ":"))
    return text if len(text) <= limit else brief(text, limit)

"""What a goal gives for the user's own tools, and a plan of calls leaves out."""

import calendar
import math
import re

from planloop_contracts.plan import Plan
from planloop_contracts.references import text_of
from planloop_contracts.words import plain_words
from planloop_planner.own_tools import is_named_in
from planloop_planner.situation import Situation

_FIGURE = re.compile(r"(?<![\w.^/])\d+(?:,\d{3})*(?:\.\d+)?+(?!\d|st|nd|rd|th|x)")
_NUMBERING = re.compile(r"(?:^|(?<=[\s:]))\(?\d[.)](?=\s+\w)")
_NAME = re.compile(r"(?<![.?!:\"] )(?<=[ '])[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_MONTH = re.compile(rf"\b(?:{'|'.join(calendar.month_name[1:])})\b")
# A call may take a percentage as a share, or millions or hours in a smaller unit.
_SCALES = (1, 0.01, 0.001, 12, 60, 1e3, 1e6, 1e9)


def left_out(plan: Plan, situation: Situation) -> list[str]:
    """The tools that the goal names and no step calls, and its figures and names that no step is given."""
    goal, steps, tools = situation.request.goal, plan.steps, situation.own_tools
    called = {step.tool for step in steps}
    # A person's remarks may have taken a part of the goal back.
    if not situation.is_only_calls or situation.goal != goal.strip() or not called & {tool.name for tool in tools}:
        return []
    given = " ".join(text_of(value) for step in steps for value in step.args.values())
    described = " ".join(f"{tool.name} {tool.description}" for tool in tools if tool.name in called)
    figures = [float(figure) for figure in re.findall(r"\d+(?:\.\d+)?(?:e[-+]\d+)?", given)]
    words = {word[:3] for word in plain_words(f"{given} {described}")}

    def is_given(figure: str) -> bool:
        value = float(figure.replace(",", ""))
        return figure in given or any(math.isclose(value * scale, each) for scale in _SCALES for each in figures)

    lacking = [tool.name for tool in tools if tool.name not in called and is_named_in(tool, goal)]
    lacking += [figure for figure in _FIGURE.findall(_NUMBERING.sub("", goal)) if not is_given(figure)]
    lacking += [
        name for name in _NAME.findall(_MONTH.sub("", goal)) if not {word[:3] for word in plain_words(name)} & words
    ]
    return list(dict.fromkeys(lacking))


def omission_warnings(plan: Plan, situation: Situation) -> list[str]:
    lacking = ", ".join(left_out(plan, situation))
    return [f"No step of the plan uses the goal's {lacking}: a call may be left out."] if lacking else []

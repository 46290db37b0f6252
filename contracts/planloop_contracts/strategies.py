"""The names that people give the planner, and the settings that bound it."""

from typing import Literal

from pydantic import NonNegativeInt

from planloop_contracts.base import Message

Strategy = Literal[
    "auto",
    "direct",
    "react",
    "hierarchical",
    "cot",
    "least-to-most",
    "tot",
    "tot-breadth",
    "tot-depth",
    "tot-best",
    "vote",
    "critique",
]
Chooser = Literal["safest", "fastest", "simplest", "person"]


class PlanningRules(Message):
    max_continuations: NonNegativeInt = 12
    """How often the planner may be asked what comes after a plan that is not final."""
    reflexion: bool = True
    """Whether a retry is told what went wrong before."""
    choose_plan: Chooser = "safest"

"""The named helps for small models. A profile turns them on, and the setting `aids` overrides it."""

from typing import Literal

Aid = Literal[
    "checklist",
    "examples",
    "similar_plans",
    "act_first",
    "whole_goal",
    "parts",
    "separately",
    "closing",
    "links",
    "values",
    "votes",
    "plain_prompt",
    "transpile",
    "reading",
    "remarks",
    "rule_check",
    "thinking",
    "native_tools",
]

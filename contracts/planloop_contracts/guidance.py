"""House rules and Agent Skills: where a snapshot holds them, and which of them a task follows."""

from planloop_contracts.base import Message
from planloop_contracts.files import Manifest

RULES_FILE = "AGENTS.md"
MAX_RULE = 1000
"""In characters."""
SKILL_FILE = "SKILL.md"
SKILLS_FOLDER = ".planloop/skills/"
"""A snapshot has each skill here, under its name, wherever it came from. It is no part of the workspace."""
READ_SKILL, RUN_SKILL = SKILL_TOOLS = "read_skill", "run_skill"


class Guidance(Message):
    """What the planner chose for a goal."""

    goal: str = ""
    """Empty where no rules were chosen, since the plan is a recipe."""
    rules: list[str] = []
    skill: str | None = None


def rule_line(rule: str) -> str:
    """As a model is shown it, on the line after the request."""
    return f"Rule: {' '.join(rule.split())}"


def is_rules_file(path: str) -> bool:
    return path == RULES_FILE or path.endswith(f"/{RULES_FILE}")


def is_guidance(path: str) -> bool:
    return path.startswith(SKILLS_FOLDER) or (path.endswith(RULES_FILE) and is_rules_file(path))


def files_of_skill(files: Manifest, name: str) -> Manifest:
    """By their paths inside it."""
    folder = f"{SKILLS_FOLDER}{name}/"
    return {path.removeprefix(folder): entry for path, entry in files.items() if path.startswith(folder)}

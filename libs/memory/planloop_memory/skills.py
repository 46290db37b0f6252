"""Reads and writes the SKILL.md of an Agent Skill: YAML front matter with a name and a description, then Markdown."""

import re
from dataclasses import dataclass
from functools import lru_cache

from planloop_contracts.base import PlanloopError
from planloop_contracts.guidance import SKILL_FILE
from planloop_contracts.limits import KIB
from planloop_runtime.documents import as_yaml, parse_document
from planloop_workspace.text import decode

RECIPE_FILE = "assets/planloop-recipe.yaml"
"""In a skill that was exported from a recipe."""
_MAX_BYTES = 256 * KIB
MAX_DESCRIPTION = 1024
_NAME = re.compile(r"[^\W_][\w-]{0,63}")
_FENCE = "---"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str

    def as_file(self) -> str:
        front = as_yaml({"name": self.name, "description": self.description})
        return f"{_FENCE}\n{front}{_FENCE}\n\n{self.instructions}\n"


@lru_cache(maxsize=256)
def parse_skill(data: bytes, folder: str) -> Skill:
    """A skill that gives no name has that of its folder."""
    if len(data) > _MAX_BYTES:
        raise _broken(f"holds more than {_MAX_BYTES // KIB} KiB")
    lines = decode(data, SKILL_FILE).strip().splitlines()
    fences = [place for place, line in enumerate(lines) if line.rstrip() == _FENCE]
    if len(fences) < 2 or fences[0]:
        raise _broken(f"must begin with `name:` and `description:` between two lines of {_FENCE}")
    fields = _front_matter(lines[1 : fences[1]])
    name, description = str(fields.get("name") or folder).strip(), fields.get("description")
    if not _NAME.fullmatch(name := "-".join(name.lower().split())):
        raise _broken(f"has the name {name[:80]!r}; use up to 64 letters, digits and hyphens")
    if not isinstance(description, str) or not description.strip():
        raise _broken("has no `description:` that says what the skill is for")
    return Skill(name, " ".join(description.split())[:MAX_DESCRIPTION], "\n".join(lines[fences[1] + 1 :]).strip())


def _front_matter(lines: list[str]) -> dict[str, object]:
    try:
        # The empty line stands for the fence, so that an error has the file's line number.
        fields = parse_document("\n".join(["", *lines]), SKILL_FILE)
    except PlanloopError:
        # `description: Use when: ...` is no YAML, but people write it, and other agents take it.
        fields = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
        if ": " not in fields.get("description", ""):
            raise
    return fields if isinstance(fields, dict) else {}


def _broken(fault: str) -> PlanloopError:
    return PlanloopError("bad_input", f"{SKILL_FILE} {fault}")

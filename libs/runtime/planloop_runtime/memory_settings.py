"""The settings of memory, skills and audits."""

from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field, PositiveInt, field_validator

from planloop_contracts.base import Message
from planloop_contracts.improvement import REPLAY_PROJECT


class MemorySettings(Message):
    memory: bool | list[str] = True
    """A list holds globs of the projects that have memory."""
    max_memories: PositiveInt = 2000
    skill_folders: list[Path] = [Path("~/.agents/skills"), Path("~/.claude/skills")]
    """The user's own. A workspace's are always taken."""
    audit_cron: str = "0 3 * * SUN"
    audit_sample: int = Field(5, ge=1, le=1000)

    @field_validator("audit_cron", mode="before")
    @classmethod
    def _is_cron(cls, cron: object) -> object:
        if cron in (None, False, "off"):
            return "off"
        if cron != cls.model_fields["audit_cron"].default:
            from cronsim import CronSim, CronSimError

            try:
                next(CronSim(str(cron), datetime.now()))
            except (CronSimError, StopIteration):
                raise ValueError("write it as cron, such as '0 3 * * SUN', or as off") from None
        return cron

    def remembers(self, project: str) -> bool:
        globs = self.memory if isinstance(self.memory, list) else ["*"] * self.memory
        return project != REPLAY_PROJECT and any(fnmatchcase(project, glob) for glob in globs)

"""The sizes past which input is refused."""

from pydantic import PositiveInt

from planloop_contracts.base import Message, PlanloopError

KIB = 1024
MIB = 1024 * KIB


class Limits(Message):
    max_goal_bytes: PositiveInt = 64 * KIB
    max_plan_steps: PositiveInt = 1_000
    max_for_each_items: PositiveInt = 10_000
    max_child_depth: PositiveInt = 4
    max_agent_messages: PositiveInt = 20
    max_result_bytes: PositiveInt = 64 * MIB
    max_workspace_bytes: PositiveInt = 512 * MIB
    max_workspace_files: PositiveInt = 20_000
    """These two count the files that are uploaded or written."""
    max_listed_files: PositiveInt = 200_000
    disabled: list[str] = []
    """Names or globs of tools and backends."""

    def enforce(self, setting: str, amount: int, what: str) -> None:
        limit: int = getattr(self, setting)
        if amount > limit:
            unit = setting.rpartition("_")[2].replace("depth", "levels")
            raise PlanloopError(
                "limit_exceeded", f"{what} has {amount:,} {unit}, above the limit of {limit:,} (setting {setting})"
            )

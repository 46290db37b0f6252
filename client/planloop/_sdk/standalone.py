"""Tells whether a task's plan can run again as it is."""

from planloop_contracts.task import Task
from planloop_contracts.team_tools import ECHO


def ends_with_written_answer(task: Task) -> bool:
    """The planner hands its answer to the goal's check through a last `echo`, whose text fits only that run's files."""
    is_from_the_loop = task.generated and task.final and task.strategy not in (None, "direct")
    return bool(is_from_the_loop and task.plan and task.plan.all_steps[-1].tool == ECHO)

"""The ways to go about a goal. Each is the loop with other bounds, or a first turn that the loop then carries on."""

from planloop_planner.strategies.choosing import answer

__all__ = ["answer"]

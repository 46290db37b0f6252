"""What a person would see on opening the workspace's folder, cut to a budget."""

from planloop_planner.look.listing import Look, look_at

__all__ = ["Look", "look_at"]

"""The coordinator's plans, follow-ups, and what the planner is told about agents and engines."""

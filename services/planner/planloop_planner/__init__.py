"""The planner: it turns a goal into a checked plan. Private."""

"""The tools that look into the registry of agents, teams and made tools, and propose changes to it."""

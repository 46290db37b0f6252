"""SQL in recipes: what a step reports of the statement that it ran, and the tools that run it again."""

"""What a project remembers: lessons, plans, results, corrections, and versions of prompts and tools."""

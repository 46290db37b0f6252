"""Every decision about a task. Nothing here does I/O or reads a clock."""

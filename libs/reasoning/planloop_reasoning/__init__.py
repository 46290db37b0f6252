"""Reasoning methods that are handed an `ask` function and do no I/O."""

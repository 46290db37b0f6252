"""Runs a GGUF model in this process."""

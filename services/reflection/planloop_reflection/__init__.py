"""Reflection: it evaluates ended tasks and draws lessons from failures. Private."""

"""Processes with limits, for code that steps run and for whatever parses a user's file."""

"""Runs code apart from the host, within limits."""

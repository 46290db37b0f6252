"""Calls a workspace of an AnythingLLM server."""

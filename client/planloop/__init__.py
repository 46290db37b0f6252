"""planloop's Python SDK."""

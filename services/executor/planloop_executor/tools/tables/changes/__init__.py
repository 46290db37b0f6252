"""The tool that changes a table in its file."""

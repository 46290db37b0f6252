"""Workbooks of each format, read as they look on screen."""

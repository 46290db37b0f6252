"""Tells which installed packages have newer releases."""

"""Moves, copies and deletes files by a query on a table of them."""

"""Compares two tables row by row: two versions of one, or two that record the same things."""

"""Moves the rows or columns of a table on a sheet, and everything that refers to them."""

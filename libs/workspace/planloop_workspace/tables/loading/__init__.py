"""Rows of text become typed DuckDB tables."""

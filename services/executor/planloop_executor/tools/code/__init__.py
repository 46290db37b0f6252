"""Tools that run and repair code."""

"""Tools that list, read, write, move and compare files."""

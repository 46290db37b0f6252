"""Saves tables: as new files, or as changes to the files that hold them."""

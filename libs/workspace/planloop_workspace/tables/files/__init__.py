"""Each format of file, opened as rows of text."""

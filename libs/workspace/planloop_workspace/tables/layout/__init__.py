"""Which rows and columns are a table, and which of them are its header and its data."""

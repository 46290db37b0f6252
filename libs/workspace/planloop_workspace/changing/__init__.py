"""Changes the tables of a file by SQL statements."""

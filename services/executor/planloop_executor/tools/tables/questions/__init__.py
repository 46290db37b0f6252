"""`query_table`: code describes the tables, the model writes a SELECT, and code checks it and never changes it."""

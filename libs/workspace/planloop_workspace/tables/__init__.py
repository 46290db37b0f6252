"""The one reader of tables. `load` and `engine` import DuckDB, and run in a process of their own."""

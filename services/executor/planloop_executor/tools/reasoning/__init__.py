"""The reasoning methods, as tools."""

"""A cluster on one machine, and a load to run on it."""

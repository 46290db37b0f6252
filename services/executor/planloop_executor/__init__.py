"""The executors: each process owns one backend. Private."""

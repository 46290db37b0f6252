"""The chaos benchmark: tasks on a local stack whose processes are killed."""

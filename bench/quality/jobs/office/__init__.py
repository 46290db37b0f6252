"""Office jobs on small folders: questions, edits, tidying, reconciling and documents."""

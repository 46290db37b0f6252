"""The commit loop, and what follows a commit."""

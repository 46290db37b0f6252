"""What planloop loses or repeats when processes, servers and networks fail."""

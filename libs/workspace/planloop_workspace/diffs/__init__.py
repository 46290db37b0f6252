"""What changed in a file, as a person reads it."""

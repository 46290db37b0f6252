"""The interactive shell. Each line becomes one ordinary command."""

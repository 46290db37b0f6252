"""What code has against a turn. A check returns findings, and changes nothing."""

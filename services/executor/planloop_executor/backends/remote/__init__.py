"""What the backends that call a server over HTTP share."""

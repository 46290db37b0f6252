"""Several machines: certificates, logins, join tokens, and the executors of a joined node."""

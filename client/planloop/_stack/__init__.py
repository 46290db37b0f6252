"""The local stack: NATS, Postgres and the services, supervised under one home."""

"""The ledger: it decides about tasks and stores everything. Private."""

"""The ledger on the bus."""

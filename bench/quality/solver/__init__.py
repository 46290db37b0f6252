"""The ways to answer an item: planloop, and the peers that it is compared with."""

"""How fast planloop is, and how much it stores and holds in memory."""

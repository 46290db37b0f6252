"""Ranks texts for a query, by their words and by their meaning."""

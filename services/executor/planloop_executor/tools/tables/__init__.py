"""Tools that query, save and draw tables."""

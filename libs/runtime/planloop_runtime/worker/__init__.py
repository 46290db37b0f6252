"""Tools, and running the steps that call them."""

"""Tools that search texts and answer from them."""

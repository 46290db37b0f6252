"""How the cells of a column are written, and the type that follows from that."""

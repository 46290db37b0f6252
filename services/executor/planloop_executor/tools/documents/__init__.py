"""Fields from documents. The model points at each value, and code finds it in the source."""

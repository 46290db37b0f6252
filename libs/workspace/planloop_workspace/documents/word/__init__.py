"""Word documents: reading, making and editing."""

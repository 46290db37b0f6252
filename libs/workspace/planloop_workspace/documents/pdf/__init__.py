"""PDF files: reading, finding their tables, and making."""

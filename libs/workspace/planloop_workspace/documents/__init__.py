"""Documents of every format as text, and text as Word and PDF files."""

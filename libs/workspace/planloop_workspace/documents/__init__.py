"""The one reader of documents: PDF, Word, Excel, HTML and scans, as text."""

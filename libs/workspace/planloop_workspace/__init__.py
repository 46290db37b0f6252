"""Users' folders and files: snapshots, write-back, and reading tables and documents. Private."""

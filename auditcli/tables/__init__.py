"""Plain tables and side files, read into columns."""

"""The hub's SQLite store."""

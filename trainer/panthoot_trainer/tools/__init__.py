"""The `panthoot data` commands."""

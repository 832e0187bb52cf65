"""A page and its tables for a paper, from a scan or from a hub's store."""

"""Hearing what was found, and judging it."""

"""Signed commands, from base camp to stations."""

"""Commands from base camp."""

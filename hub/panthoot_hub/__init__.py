"""Base camp: what the fleet has heard, and which stations are deaf."""

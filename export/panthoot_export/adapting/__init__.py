"""Fitting the bundled `guard` to a forest."""

"""Clocks, the times of samples, and when to listen."""

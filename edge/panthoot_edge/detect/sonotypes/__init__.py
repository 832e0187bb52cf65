"""Naming the kind of call in a box of time and frequency."""

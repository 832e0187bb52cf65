"""Telling people of alerts and faults."""

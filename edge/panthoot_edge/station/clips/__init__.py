"""Keeping the audio of events."""

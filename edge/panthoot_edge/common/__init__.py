"""Errors, settings, versioned files and text escapes: what every other part stands on."""

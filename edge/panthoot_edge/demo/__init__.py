"""The whole chain on one machine, for trying Panthoot out."""

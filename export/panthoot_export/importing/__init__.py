"""From somebody else's model to a model file."""

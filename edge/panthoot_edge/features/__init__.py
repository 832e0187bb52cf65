"""From samples to the windows that a model scores."""

"""Where the search meets the exporter: its commands, its default embedding, and the model at its end."""

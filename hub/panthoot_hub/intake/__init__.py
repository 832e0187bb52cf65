"""From the broker, or from a card, into the store."""

"""What a station has heard, and which of it has yet to be sent."""

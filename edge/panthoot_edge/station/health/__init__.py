"""Whether the station is really listening, and for how long it has been."""

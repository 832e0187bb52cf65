"""One connection, sender and receive loop, for the station, `watch` and the hub."""

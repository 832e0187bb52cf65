"""Messages, topics and signatures: what station and hub agree on."""

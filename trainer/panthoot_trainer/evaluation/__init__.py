"""How well an exported model does, measured through the station's own code."""

"""Setting up many stations and their broker. It needs no extra."""

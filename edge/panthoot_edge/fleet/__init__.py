"""Setting up many stations, and commanding them from afar."""

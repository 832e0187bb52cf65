"""Running a model over many files."""

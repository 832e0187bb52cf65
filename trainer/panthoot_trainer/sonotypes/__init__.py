"""Many kinds of call from few examples of each, by transfer from an image network."""

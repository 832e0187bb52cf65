"""From labelled sound to a trained run, and the figures that say how good it is."""

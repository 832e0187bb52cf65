"""Making more of few examples."""

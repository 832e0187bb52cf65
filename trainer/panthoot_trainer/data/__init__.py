"""Finding, grouping, splitting and caching labelled audio."""

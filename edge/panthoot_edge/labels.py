"""The two labels that mean something to Panthoot."""

BACKGROUND = "background"
UNSURE = "?"


def is_background(label: str) -> bool:
    return label.casefold() == BACKGROUND


def is_unsure(label: str) -> bool:
    """An empty label, `?` or `gibbon?`: something is there, and nobody knows what."""
    return not label or label.startswith(UNSURE) or label.endswith(UNSURE)

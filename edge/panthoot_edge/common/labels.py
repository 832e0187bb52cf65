"""What Panthoot knows about labels: two that mean something to it, and how long any may be."""

BACKGROUND = "background"
UNSURE = "?"
LONGEST = 300
"""In characters, for a label and for any other name in a message."""


def is_background(label: str) -> bool:
    return label.casefold() == BACKGROUND


def is_unsure(label: str) -> bool:
    """An empty label, `?` or `gibbon?`: something is there, and nobody knows what."""
    return not label or label.startswith(UNSURE) or label.endswith(UNSURE)

"""Times and users' text, as they are written out."""

from datetime import UTC, datetime


def iso(seconds: float) -> str:
    """A POSIX time as UTC, to the millisecond."""
    return datetime.fromtimestamp(round(seconds, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def printable(text: str) -> str:
    """For a terminal or a line of a table: no escape sequences, tabs or line breaks."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def cell(value: object) -> object:
    """For a CSV file: a spreadsheet must not take a name for a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def clock_time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 2), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}"


def lasting(seconds: float) -> str:
    """Roughly, in the largest unit of which there are at least two."""
    size, unit = next(
        (pair for pair in ((86400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * pair[0]), (1, "s")
    )
    return f"{max(0, seconds) / size:.0f} {unit}"

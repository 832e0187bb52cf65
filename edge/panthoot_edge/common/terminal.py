"""Standard output and standard error, alike on every system."""

import errno
import io
import sys


def write_utf8() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # results hold labels and file names in any script
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    if isinstance(sys.stderr, io.TextIOWrapper):  # Windows would write a log file in the country's old code page
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")


def output_is_closed(error: OSError) -> bool:
    """As in `panthoot scan ... | head`. Windows calls a write to a closed pipe an invalid argument."""
    is_windows_way = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_windows_way and not sys.stdout.seekable())

"""Parts of the sentences that commands say to their users."""

import logging
import re
import shlex
import sys

log = logging.getLogger(__name__)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def command(*words: object) -> str:
    """A `panthoot` command, quoted so that it can be pasted into this system's terminal."""
    return " ".join(["panthoot", *(_quoted(str(word)) for word in words)])


def say_next(purpose: str, *words: object) -> None:
    """The last line of a command. `purpose` reads like "to make a model file"."""
    log.info("Next, %s, run: %s", purpose, command(*words))


def _quoted(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    # Single quotes are PowerShell's, and only they keep a $ or % as it is. The older prompt needs double ones.
    if re.search(r'[$`%"]', word):
        return "'{}'".format(word.replace("'", "''"))
    return word if re.fullmatch(r"[\w.:=/\\-]+", word) else f'"{word}"'

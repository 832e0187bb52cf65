"""The one exception that Panthoot raises for anything that a user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PanthootError(Exception):
    """Its message is one line that gives the bad value and the remedy."""


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word that `word` was most likely meant to be."""
    return get_close_matches(word, list(known), n=1, cutoff=0)[0]


def listed(things: Iterable[object], most: int = 10) -> str:
    """For a message: the first few, and how many more there are."""
    names = [str(thing) for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PanthootError(
            f"this needs the '{extra}' extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in Panthoot's folder"
        ) from error

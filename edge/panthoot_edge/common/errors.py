"""The one exception that Panthoot raises for anything that a user can put right."""

import json
import re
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
            f"this needs the '{extra}' extra ({error.name} is missing): run {_installing(extra)}"
        ) from error


def _installing(extra: str) -> str:
    """From where Panthoot came: its bare name could fetch a stranger's package. Every shell reads double quotes."""
    from importlib.metadata import distributions
    from pathlib import Path
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    notes = (own.read_text("direct_url.json") for own in distributions(name="panthoot"))
    origin = json.loads(next(filter(None, notes), "{}"))
    url, source = origin.get("url", ""), ""
    if git := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # older pips want a host here
        source = f"panthoot[{extra}] @ {git['vcs']}+{url}@{git['commit_id']}"
    elif url.startswith("file:///") and (path := Path(url2pathname(urlsplit(url).path))).exists():
        source = f"{path}[{extra}]"
    elif url.startswith("http"):
        source = f"panthoot[{extra}] @ {url}"
    if not source or re.search(r'[$%!`"]', source):
        return f'pip install ".[{extra}]" in Panthoot\'s folder'
    return f'pip install {"--editable " * origin.get("dir_info", {}).get("editable", False)}"{source}"'

"""Paths as people type them. Windows' terminals hand `*.WAV` and `~` on as they are, where others fill them in."""

import glob
import os
import sys

from panthoot_edge.common.errors import PanthootError


def as_typed(text: str) -> str:
    """One path, with `~` as the home folder."""
    if sys.platform == "win32" and '"' in text:
        # The Tab key ends a folder's name with \, and Windows takes the \" of "My card\" for a quote in the name.
        text, _, swallowed = text.partition('"')
        if swallowed.strip():
            raise PanthootError(f"Windows misreads a \\ before a closing quote; leave out the last \\ of {text}\\")
    return text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111


def matching(text: str) -> list[str]:
    """The paths that * and ? stand for, in order. A name that exists is no pattern, and brackets never are one."""
    text = as_typed(text)
    if not {"*", "?"} & set(text) or os.path.lexists(text):
        return [text]
    if found := sorted(glob.glob(text.replace("[", "[[]"), recursive=True)):  # noqa: PTH207
        return found
    raise PanthootError(f"no file or folder matches {text}")

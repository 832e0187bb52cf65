"""Reading the manual's pages."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = sorted((ROOT / "docs").glob("start-*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands_in(text):
    """Those of a block that are Panthoot's, without its name."""
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("panthoot ")]


def steps_of(page):
    """The commands of each block, and the lines that the page shows as their answer."""
    found = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page.read_text("utf-8"), re.M | re.DOTALL)
    return [(commands_in(commands), shown.splitlines()) for commands, shown in found]


def not_said(shown, said):
    """The shown lines that were not said. Numbers, ids and a path's slashes may differ."""

    def plain(line):
        return re.sub(r"\b[0-9a-f]{8}\b|\d+([.,]\d+)*", "#", " ".join(line.replace("\\", "/").split()))

    lines = set(map(plain, said.splitlines()))
    return [line for line in shown if plain(line) not in lines]

"""Keeping the broker's password off the command line, which every user of the machine can read."""

import re
from collections.abc import Sequence
from itertools import pairwise

from panthoot_edge.common.errors import PanthootError

FLAG = "--broker"


def refuse_broker_password(arguments: Sequence[str]) -> None:
    for before, word in pairwise(["", *arguments]):
        if before == FLAG or word.startswith(f"{FLAG}="):
            login = re.sub(rf"^({FLAG}=)?\w+://", "", word).rpartition("@")[0]
            if ":" in login:
                raise PanthootError(
                    f"{FLAG} holds a password, which anyone on this machine could read in the list of processes; "
                    "leave it out of the address, and give it in PANTHOOT_PASSWORD or as `password` in --config"
                )

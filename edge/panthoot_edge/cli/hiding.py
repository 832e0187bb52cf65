"""Every user of a machine can read a process's arguments, but only its owner can read its environment."""

import os
import sys

from panthoot_edge.audio.address import is_address

FLAG, VARIABLE = "--input", "PANTHOOT_INPUT"


def hide_stream_address() -> None:
    """If `--input` is a stream's address, start this very process again, with the address in its environment."""
    given, kept, inputs = iter(sys.argv[1:]), [], []
    for argument in given:
        flag, sign, value = argument.partition("=")
        if flag == FLAG:
            inputs.append(value if sign else next(given, ""))
        else:
            kept.append(argument)
    if os.name == "posix" and inputs and is_address(inputs[-1]):
        program = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
        os.execve(sys.executable, [sys.executable, *program, *kept], os.environ | {VARIABLE: inputs[-1]})

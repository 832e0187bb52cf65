"""Arguments and options that several commands share."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelArgument = Annotated[str, Argument(metavar="MODEL", help="A model file, or a bundled one: `starter` or `guard`.")]
ModelArguments = Annotated[
    list[str] | None,
    Argument(metavar="MODEL...", help="Model files, `starter` or `guard`. [default: `models` in the settings]"),
]
AudioArguments = Annotated[list[Path], Argument(metavar="AUDIO...", help="Sound files, or folders of them.")]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A file of settings, with lines such as `name: value` (YAML).")
]
Broker = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="The broker, which passes messages between stations and base camp: mqtt://HOST[:PORT], "
        "or mqtts:// to encrypt them. [default: mqtt://localhost:1883]",
    ),
]
Username = Annotated[
    str | None,
    Option(metavar="NAME", help="The name to log in to the broker with. Give its password in PANTHOOT_PASSWORD."),
]
CaFile = Annotated[
    Path | None, Option(metavar="FILE", help="The certificate that the broker's own is checked against.")
]
Station = Annotated[str | None, Option(metavar="NAME", help="The station's name. [default: this computer's name]")]
StateDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder in which it keeps its records. [default: one in your home folder]"),
]
Thresholds = Annotated[
    list[str] | None,
    Option(
        "--threshold",
        metavar="LABEL=SCORE",
        help="The score at which a label raises an alert, in place of the model's own.",
    ),
]
Confirm = Annotated[Path | None, Option(metavar="MODEL", help="Pass only the alerts that this model hears too.")]
Sonotypes = Annotated[
    Path | None, Option(metavar="MODEL", help="Name each event's kind of call with this sonotype model.")
]
Timezone = Annotated[str | None, Option(metavar="ZONE", help="The zone of times in file names, such as Asia/Kuching.")]
DateOrder = Annotated[str | None, Option(metavar="ymd|dmy|mdy", help="How to read dates such as 260314 or 03/04/2026.")]
Workers = Annotated[
    int | None,
    Option(min=1, max=1024, metavar="N", help="How many files to work on at once. [default: one for each core]"),
]


@contextmanager
def on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on Ctrl-C, on SIGTERM and when the terminal closes, unless that is ignored, as under nohup."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    if hasattr(signal, "SIGBREAK"):  # Ctrl-Break on Windows, which is also how another program asks for an end
        numbers.append(signal.SIGBREAK)
    before = {number: signal.signal(number, lambda *_: stop()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

"""Finds the command that was asked for, runs it, and turns its failure into one line."""

import os
import sys
from importlib import import_module
from typing import NoReturn

import typer

from panthoot_edge import __version__
from panthoot_edge.cli.hiding import hide_stream_address
from panthoot_edge.cli.passwords import refuse_broker_password
from panthoot_edge.cli.paths import with_paths_filled_in
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.files import InUse
from panthoot_edge.common.logs import log_to_stderr
from panthoot_edge.common.startup import end_quickly, prepare_process
from panthoot_edge.common.terminal import output_is_closed, write_utf8
from panthoot_edge.common.text import printable

OWN = ("demo", "listen", "watch", "scan", "predict", "classify", "info", "devices", "doctor", "events")
BRIEF = {"scan", "predict", "classify", "info", "events"}
PLUGINS = "panthoot.commands"


def commands(only: str | None = None) -> dict[str, typer.Typer]:
    """Every command, or just the named one if there is such a one. Loading all of them would slow every start."""
    if only in OWN:
        return {only: import_module(f"panthoot_edge.cli.{only}").app}
    from importlib.metadata import entry_points

    added = entry_points(group=PLUGINS)
    if only in added.names:
        return {only: added[only].load()}
    return {name: commands(name)[name] for name in OWN} | {entry.name: entry.load() for entry in added}


def build(only: str | None = None) -> typer.Typer:
    root = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    found = commands(only)
    if only and not only.startswith("-") and only not in found:
        raise PanthootError(f"there is no command {only!r}; did you mean {nearest(only, found)!r}?")
    for name, app in found.items():
        root.add_typer(with_paths_filled_in(app), name=name if len(app.registered_commands) > 1 else None)

    @root.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
    def panthoot(
        context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
    ) -> None:
        """Find calls in recordings, and raise alerts from stations in the field. To begin, run: panthoot demo"""
        if version:
            print(f"panthoot {__version__}")
        elif context.invoked_subcommand is None:
            print(context.get_help())

    return root


def main() -> NoReturn:
    if os.name == "posix" and sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Labels and tables name files in any script, whatever the locale.
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    hide_stream_address()
    prepare_process()
    write_utf8()
    status = run(sys.argv[1:])
    if not status and set(sys.argv[1:2]) <= BRIEF:
        end_quickly()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    log_to_stderr()
    try:
        refuse_broker_password(arguments)
        status = build(arguments[0] if arguments else None)(arguments, "panthoot", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        return _fail(" ".join(error.format_message().split()), error.exit_code)
    except PanthootError as error:
        return _fail(str(error))
    except ImportError as error:
        if "DLL load failed" not in str(error):
            raise
        return _fail(
            f"Windows cannot load {error.name} ({error}); install the newest "
            "Microsoft Visual C++ Redistributable (x64), and run this again"
        )
    except OSError as error:
        if output_is_closed(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        if InUse.explains(error):
            return _fail(str(InUse(error.filename)))
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except (KeyboardInterrupt, typer.Abort):
        return 130
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int = 1) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return status

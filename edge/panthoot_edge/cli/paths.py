"""Wildcards are filled in only where a command takes paths, so that `--label-map *=background` stays as it is."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from pathlib import Path
from typing import Any

from typer import Typer

from panthoot_edge.common.wildcards import as_typed, matching

AS_TYPED = "panthoot.as_typed"
"""In a context's `meta`: the arguments with their wildcards, for suggesting the next command."""


def with_paths_filled_in(app: Typer) -> Typer:
    """The same commands, which read their paths as a Unix shell would."""
    app = copy(app)
    app.registered_commands = [copy(command) for command in app.registered_commands]
    for command in app.registered_commands:
        command.callback = command.callback and _filling_in(command.callback)
    app.registered_groups = [copy(group) for group in app.registered_groups]
    for group in app.registered_groups:
        group.typer_instance = group.typer_instance and with_paths_filled_in(group.typer_instance)
    return app


def _filling_in(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def filled_in(**given: Any) -> Any:
        paths = {name: new for name, value in given.items() if (new := _paths(name, value)) != value}
        if context := given.get("context"):
            context.meta[AS_TYPED] = given
            context.params.update(paths)  # settings are read from there
        return command(**given | paths)

    return filled_in


def _paths(name: str, value: Any) -> Any:
    """Models are given as text, since `starter` is no file."""
    if isinstance(value, list) and (name == "models" or all(isinstance(own, Path) for own in value)):
        return [type(own)(path) for own in value for path in matching(str(own))]
    if isinstance(value, Path) or (name == "model" and isinstance(value, str)):
        return type(value)(as_typed(str(value)))
    return value

"""Settings from flags, then PANTHOOT_* variables, then a YAML file."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from panthoot_edge.errors import PanthootError, nearest
from panthoot_edge.files import read_text

PREFIX = "PANTHOOT_"
LIMIT_MB = 1


class Record(BaseModel):
    """A frozen value that validates itself."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


R = TypeVar("R", bound=Record)


def words(value: Any) -> Any:
    """A list, which a variable or a short YAML line gives as `a, b`."""
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


def pairs(value: Any) -> Any:
    """A mapping, which flags and variables give as `key=value`."""
    if isinstance(value, Mapping):
        return value
    split = [str(pair).rpartition("=") for pair in words(value)]
    if wrong := [right for _, sign, right in split if not sign]:
        raise ValueError(f"{wrong[0]!r} is not of the form NAME=VALUE")
    return {left.strip(): right.strip() for left, _, right in split}


Words = Annotated[tuple[str, ...], BeforeValidator(words)]


def load_settings(schema: type[R], flags: Mapping[str, Any], config: Path | None = None) -> R:
    """Fill `schema`. Flags that are None were not given, and flags that are no setting are passed over."""
    config = config or (Path(name) if (name := os.environ.get(f"{PREFIX}CONFIG")) else None)
    given = {key: value for key, value in flags.items() if key in schema.model_fields and value not in (None, (), [])}
    values = (_from_yaml(schema, config) if config else {}) | _from_environment(schema) | given
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise PanthootError(f"wrong setting: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    """One line on the first thing that pydantic found wrong."""
    problem = error.errors()[0]
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "value_error":  # our own validators word their own messages, without any secret
        return f"{name}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing" or not name or "password" in name or name.startswith("notify"):
        return f"{name}: {problem['msg'].lower()}".removeprefix(": ")
    return f"{name} is {problem['input']!r:.80}, but {problem['msg'][0].lower()}{problem['msg'][1:]}"


def _from_environment(schema: type[Record]) -> dict[str, str]:
    values = {}
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or not value:
            continue
        key = variable.removeprefix(PREFIX).lower()
        if key in schema.model_fields:
            values[key] = value
        # Every command sees the same variables, so only a near miss can be told from another command's setting.
        elif close := get_close_matches(key, schema.model_fields, n=1, cutoff=0.85):
            raise PanthootError(f"{variable} is not a setting; did you mean {PREFIX}{close[0].upper()}?")
    return values


def _from_yaml(schema: type[Record], path: Path) -> dict[str, Any]:
    """Values stay text until their setting's type is known: YAML's own guesses make 18:30 a number and `no` false."""
    import yaml

    try:
        root = yaml.compose(read_text(path, limit_mb=LIMIT_MB), yaml.BaseLoader)
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise PanthootError(f"{path} must hold lines of the form 'setting: value'")
        build = yaml.BaseLoader("").construct_document
        entries = [(str(build(key)), node, build(node)) for key, node in root.value]
    except (yaml.YAMLError, RecursionError) as error:
        # PyYAML's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise PanthootError(f"{path} is not valid YAML{where}: {getattr(error, 'problem', 'unreadable')}") from None

    values: dict[str, Any] = {}
    for written, node, value in entries:
        key, where = re.sub(r"[\s-]+", "_", written.strip().lower()), f"{path} line {node.start_mark.line + 1}"
        if key not in schema.model_fields:
            raise PanthootError(
                f"{where}: {written!r} is not a setting; did you mean {nearest(key, schema.model_fields)!r}?"
            )
        if key in values:
            raise PanthootError(f"{where}: {key} is set twice; keep one")
        kind = schema.model_fields[key].annotation
        if value in ("", "~", "null") and not node.style:
            value = None
        elif Path in (kind, *get_args(kind)):
            value = (
                [_beside(path, name) for name in words(value)] if get_origin(kind) is tuple else _beside(path, value)
            )
        values[key] = value
    return {key: value for key, value in values.items() if value is not None}


def _beside(config: Path, name: Any) -> Any:
    """Paths in a file count from that file. `starter` is a model's name, and no path."""
    return config.parent / os.path.expanduser(name) if isinstance(name, str) and name != "starter" else name  # noqa: PTH111

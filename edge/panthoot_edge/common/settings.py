"""Settings from flags, then PANTHOOT_* variables, then a YAML file."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.files import read_text

log = logging.getLogger(__name__)
PREFIX = "PANTHOOT_"
LIMIT_MB = 1
BUNDLED_MODELS = ("starter", "guard")
_HARD_SPACES = re.compile(r"(?<![^\s:-])\xa0+")
"""What a web page or a word processor leaves where YAML needs a space."""
_SECRET = re.compile(r"password|^(notify|input|broker|command_key)")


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
    """Fill `schema`. Flags that are None were not given, and flags that are no setting are passed over.

    Every command sees the same variables, and the same PANTHOOT_CONFIG. What is another's there is passed over too.
    """
    shared = os.environ.get(f"{PREFIX}CONFIG") if config is None else None
    own = _from_yaml(schema, config) if config else {}
    around = (_from_yaml(schema, Path(shared), is_shared=True) if shared else {}) | _from_environment(schema)
    given = {key: value for key, value in flags.items() if key in schema.model_fields and value not in (None, (), [])}
    with suppress(ValidationError):
        return schema.model_validate(own | around | given)
    others = {key for key, value in around.items() if key not in given and _means_something_else(schema, key, value)}
    try:
        settings = schema.model_validate(own | {key: around[key] for key in around.keys() - others} | given)
    except ValidationError as error:
        raise PanthootError(f"wrong setting: {first_problem(error)}") from None
    log.info("%s is taken for another command's setting, and passed over", " and ".join(sorted(others)))
    return settings


def read_settings_file(schema: type[R], path: Path) -> R:
    """Fill `schema` from a file that describes one thing, so that no variable has a say in it."""
    try:
        return schema.model_validate(_from_yaml(schema, path))
    except ValidationError as error:
        raise PanthootError(f"{path}: {first_problem(error)}") from None


@cache
def _every_schema() -> list[type[Record]]:
    from importlib.metadata import entry_points

    return [entry.load() for entry in entry_points(group="panthoot.settings")]


def _is_a_setting(key: str) -> bool:
    return any(key in other.model_fields for other in _every_schema())


def _means_something_else(schema: type[Record], key: str, value: Any) -> bool:
    """A station's `schedule` says when to listen, and a training's how the learning rate falls."""
    for other in _every_schema():
        if (field := other.model_fields.get(key)) and field.annotation != schema.model_fields[key].annotation:
            with suppress(ValidationError):
                TypeAdapter[Any](field.rebuild_annotation()).validate_python(value)
                return True
    return False


def first_problem(error: ValidationError) -> str:
    """One line on the first thing that pydantic found wrong."""
    problem = error.errors()[0]
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "value_error":  # our own validators word their own messages, without any secret
        return f"{name}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing" or not name or _SECRET.search(name):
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
        elif (close := get_close_matches(key, schema.model_fields, n=1, cutoff=0.85)) and not _is_a_setting(key):
            raise PanthootError(f"{variable} is not a setting; did you mean {PREFIX}{close[0].upper()}?")
    return values


def _from_yaml(schema: type[Record], path: Path, *, is_shared: bool = False) -> dict[str, Any]:
    """Values stay text until their setting's type is known: YAML's own guesses make 18:30 a number and `no` false."""
    import yaml

    try:
        root = yaml.compose(
            _HARD_SPACES.sub(lambda found: " " * len(found[0]), read_text(path, limit_mb=LIMIT_MB)), yaml.BaseLoader
        )
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise PanthootError(f"{path} must hold lines of the form 'setting: value'")
        build = yaml.BaseLoader("").construct_document
        entries = [(str(build(key)), node, build(node)) for key, node in root.value]
    except (yaml.YAMLError, RecursionError) as error:
        raise _not_yaml(path, getattr(error, "problem_mark", None)) from None

    values: dict[str, Any] = {}
    for written, node, value in entries:
        key, where = re.sub(r"[\s-]+", "_", written.strip().lower()), f"{path} line {node.start_mark.line + 1}"
        if key not in schema.model_fields:
            if is_shared and _is_a_setting(key):
                continue
            name = re.split("[:=]", written)[0]  # what follows may be a password
            guess = nearest(key, schema.model_fields)
            raise PanthootError(f"{where}: {name!r} is not a setting; did you mean {guess!r}?")
        if key in values:
            raise PanthootError(f"{where}: {key} is set twice; keep one")
        if value == "" and not node.style and node.end_mark.index > node.start_mark.index:
            raise _not_yaml(path, node.start_mark)  # a password that starts with ! or & would be lost
        kind = schema.model_fields[key].annotation
        if value in ("", "~", "null") and not node.style:
            value = None
        elif Path in (kind, *get_args(kind)):
            value = (
                [_beside(path, name) for name in words(value)] if get_origin(kind) is tuple else _beside(path, value)
            )
        values[key] = value
    return {key: value for key, value in values.items() if value is not None}


def _not_yaml(path: Path, mark: Any) -> PanthootError:
    """PyYAML's own words repeat a part of the line, which may be a password."""
    where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
    return PanthootError(
        f"{path} is not valid YAML{where}: write 'setting: value' with a space after the colon, indent with spaces, "
        "and put 'single quotes' around a value with signs such as * & ! % @ : or a backslash"
    )


def _beside(config: Path, name: Any) -> Any:
    """Paths in a file count from that file. A bundled model's name is no path."""
    is_path = isinstance(name, str) and name not in BUNDLED_MODELS
    return config.parent / os.path.expanduser(name) if is_path else name  # noqa: PTH111

"""JSON that says which version of its format it has."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import R, first_problem

Fields = dict[str, Any]


class Damaged(PanthootError):
    pass


def read_versioned(
    text: str | bytes,
    schema: type[R],
    *,
    newest: int,
    name: object,
    remedy: str,
    upgrade: Callable[[Fields], Fields] = lambda fields: fields,
) -> R:
    """`upgrade` gets the fields of any format up to the `newest`. An unknown field is newer, and no damage."""
    too_new = "from a newer Panthoot; upgrade this one"
    try:
        fields = json.loads(text)
        if fields["format"] > newest:
            raise PanthootError(f"{name} has format {fields['format']}, {too_new}")
        return schema.model_validate(upgrade(fields))
    except ValidationError as error:
        if (problem := error.errors()[0])["type"] in ("extra_forbidden", "union_tag_invalid"):
            unknown = problem["ctx"]["tag"] if "ctx" in problem else problem["loc"][-1]
            raise PanthootError(f"{name} has {unknown!r:.80}, {too_new}") from None
        raise Damaged(f"{name} is damaged ({first_problem(error)}); {remedy}") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Damaged(f"{name} is damaged; {remedy}") from None

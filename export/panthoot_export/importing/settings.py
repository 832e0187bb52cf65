"""Everything that `import` can be told."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import first_problem
from panthoot_export.settings import CardSettings


def _renamings(given: list[str]) -> list[tuple[str, str]]:
    """One for each flag, since a label may hold commas. `0=speech,341=chainsaw` is two."""
    parts = [part for text in given for part in (text.split(",") if text.count("=") > 1 else [text])]
    split = [(old.strip(), new.strip()) for old, _, new in (part.rpartition("=") for part in parts)]
    if wrong := [part for part, pair in zip(parts, split, strict=True) if not all(pair)]:
        raise ValueError(f"{wrong[0]!r} is not of the form OLD=NEW")
    return split


class ImportSettings(CardSettings):
    label_file: Path | None = None
    labels: tuple[str, ...] = ()
    label_map: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_renamings)] = ()
    species_list: Path | None = None
    spec: Path | None = None
    base: Path | None = None
    step_s: float | None = Field(default=None, gt=0)
    check_on: tuple[Path, ...] = ()

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """They belong to one source, so no variable and no shared settings file has a say."""
        try:
            return cls(**{key: flags[key] for key in cls.model_fields if flags[key] not in (None, (), [])})
        except ValidationError as error:
            raise PanthootError(f"wrong setting: {first_problem(error)}") from None

"""Everything that `scan` can be told."""

from typing import Literal

from pydantic import Field

from panthoot_edge.detect.settings import DetectSettings

Format = Literal["table", "jsonl", "csv", "raven", "audacity"]


class ScanSettings(DetectSettings):
    format: Format = "table"
    workers: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = None

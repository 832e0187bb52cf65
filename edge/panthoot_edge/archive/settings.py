"""Everything that `scan` can be told."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from panthoot_edge.detect.settings import DetectSettings

Format = Literal["table", "jsonl", "csv", "raven", "audacity", "occupancy"]


class ScanSettings(DetectSettings):
    format: Format = "table"
    workers: int | None = Field(default=None, ge=1, le=1024)
    deployments: Path | None = None
    verdicts: Path | None = None
    scheduler: str | None = None

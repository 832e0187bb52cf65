"""How `evaluate` and `compare` end."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from panthoot_edge.common.text import printable
from panthoot_trainer.cli.options import report_left_out

log = logging.getLogger(__name__)


def show_results(lines: Iterable[str], results: dict[str, Any], report: Path) -> None:
    print(*map(printable, lines), sep="\n")
    for warning in results["warnings"]:
        log.warning("%s", warning)
    log.info("Next, to see and hear more, open %s in a browser.", report)
    report_left_out(results["left_out"])

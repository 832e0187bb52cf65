"""Running a station for a few seconds to see what it costs. It keeps nothing and sends nothing."""

import logging
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.daemon import Station
from panthoot_edge.station.settings import StationSettings

MEASURED_S, LONGEST_S = 5, 25


def share_while_listening(models: ActiveModels, settings: StationSettings) -> float | None:
    """Of one core, in all threads, from one wake-up to a later one. None if the input gives too little."""
    marks: list[tuple[float, float]] = []

    def note(heard_s: float) -> None:
        if heard_s >= 1:  # the first windows are slow
            marks.append((heard_s, time.process_time()))
            if heard_s - marks[0][0] >= MEASURED_S:
                station.stop()

    with ExitStack() as stack:
        own = {"state_dir": Path(stack.enter_context(tempfile.TemporaryDirectory())), "command_key": None}
        station = Station(models, settings.model_copy(update=own | {"schedule": (), "realtime": True}), sends=False)
        station.on_heard = note
        (limit := threading.Timer(LONGEST_S, station.stop)).start()
        stack.callback(limit.cancel)
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        station.run()
    if len(marks) < 2 or marks[-1][0] <= marks[0][0]:
        return None
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])

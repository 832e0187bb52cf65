"""The events of a sound file."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.confirming import check_confirmer, detector_for
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model


def events_of(
    model: Model,
    audio: AudioFile,
    thresholds: Mapping[str, float] | None = None,
    on_block: Callable[[Floats], None] = lambda _: None,
    confirm: Model | None = None,
) -> Iterator[Event]:
    """The events of an open file, as each ends. Those before any damage in the file come before its error."""
    for own in filter(None, (model, confirm)):
        own.card.front_end.check_source(audio.rate, audio.path)
    detector = detector_for(model, confirm, audio.rate, audio.channels, thresholds)
    try:
        for block in audio.blocks(model.block_s_at(audio.rate)):
            on_block(block)
            yield from (event for event in detector.feed(block) if event.end_s is not None)
    except PanthootError:
        yield from (event for event in detector.finish() if event.end_s is not None)
        raise
    yield from (event for event in detector.finish() if event.end_s is not None)


def scan(
    model: Model,
    path: str | os.PathLike[str],
    *,
    thresholds: Mapping[str, float] | None = None,
    confirm: Model | None = None,
) -> list[Event]:
    """The events in a sound file, in order of their start. With `confirm`, those that it hears too."""
    if confirm:
        check_confirmer(confirm, [model])
    with AudioFile(Path(path)) as audio:
        return in_order(events_of(model, audio, thresholds, confirm=confirm))


def in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.start_s, event.label))

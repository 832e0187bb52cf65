"""Which recorder each recording is from, so that figures can be given for each."""

from collections import defaultdict
from pathlib import Path

from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.finding import shared_depth
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.audio.names import start_in_name
from panthoot_trainer.data.examples import Dataset, Recording

UNKNOWN = "unknown"


def recorders_of(dataset: Dataset, recordings: list[Recording]) -> dict[Recording, str]:
    """What the file or its manifest says, and else its folder, unless folders at that depth are classes."""
    folders = {own: own.path.absolute().parent.parts for own in recordings if not (own.recorder or own.site)}
    labels = defaultdict[tuple[int, str], set[str]](set)
    for example in dataset.examples:
        for place in enumerate(folders.get(example.recording, ())):
            labels[place].add(example.label)
    mixed = {depth for (depth, _), own in labels.items() if len(own) > 1}
    shared = shared_depth(folders.values())

    places = {}
    for recording, parts in folders.items():
        has_table = recording in dataset.annotated
        kept = [part for depth, part in enumerate(parts) if depth >= shared and (has_table or depth in mixed)]
        if kept:
            places[recording] = Path(parts[0], *kept, recording.path.name)
    sites = choose_sites({path: Origin(start_in_name(path.stem)) for path in places.values()})
    return {own: own.recorder or own.site or (sites[places[own]] if own in places else UNKNOWN) for own in recordings}

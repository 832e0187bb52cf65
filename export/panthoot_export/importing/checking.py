"""Whether an imported model scores as its source does in the source's own runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.demo.scene import make_scene
from panthoot_edge.demo.sounds import RATE
from panthoot_edge.detect.model import Model, reason_of
from panthoot_edge.features.resampling import Resampled
from panthoot_edge.features.waveform import WaveformFrontEnd
from panthoot_export.importing.inlet import Inlet
from panthoot_export.importing.source import Source
from panthoot_export.importing.wrapping import Outlet
from panthoot_export.verify import Differences

NEARLY_ALL = {"float32": 0.01, "int8": 0.05}
"""For 99 % of windows, and every label."""
LOG_ODDS = 0.1
"""For the median window, in float32: scores that are all close to 0 agree however wrong they are."""
WINDOWS, FILES = 128, 16
"""At most so many windows of each sound, and so many of the user's recordings."""


@dataclass(frozen=True)
class Reference:
    """What the source makes of the demo's forest, and of any recordings that the user names."""

    source: Source
    windows: Floats
    scores: Floats

    @classmethod
    def of(cls, source: Source, inlet: Inlet, audio: Sequence[Path]) -> Self:
        front, ours, theirs = inlet.front, [], []
        for samples, rate in _sounds(inlet, audio):
            windows = np.concatenate(list(front.windows(rate, samples.shape[1]).of([samples])))[:WINDOWS]
            given = inlet.apply(windows)
            if source.own_samples:
                band, step = front.model_dump(include={"sample_rate", "low_hz", "high_hz"}), front.timing.step_s
                own = WaveformFrontEnd(
                    **band, window_samples=source.own_samples, step_samples=round(step * front.sample_rate)
                )
                given = own.windows(rate).push(samples[:, :1])[:WINDOWS]
            ours.append(windows[: len(given)])
            theirs.append(given[: len(windows)])
        try:
            scores, on_silence = source.run(np.concatenate(theirs)), source.run(np.zeros_like(theirs[0][:1]))
        except Exception as error:  # the runtimes' errors have no other common base
            raise PanthootError(
                f"the source cannot take windows of {' x '.join(map(str, inlet.shape))} ({reason_of(error)}); "
                "look at window_s in its description"
            ) from None
        if not np.isfinite(scores).all():
            raise PanthootError("the source gives scores that are no numbers; look at its description")
        if not np.isfinite(on_silence).all():
            raise PanthootError(
                "the source gives scores that are no numbers for silence, which a station will meet; "
                "export it with a small number added wherever it divides or takes a logarithm"
            )
        return cls(source, np.concatenate(ours), scores)

    def suits_batches(self, model: Model) -> bool:
        """Some graphs claim to take any number of windows, and then fail or scale them all by the loudest."""
        run, windows = model.score if model.labels else model.embed, self.windows[:: -(-len(self.windows) // 4)]
        try:
            return np.allclose(run(windows), np.concatenate([run(own[None]) for own in windows]), 1e-3, 1e-5)
        except Exception:  # onnxruntime's errors have no other common base
            return False

    def check(self, model: Model, outlet: Outlet | None, groups: list[list[int]]) -> Differences:
        """Raises if they are too large. A model without labels is judged by its embeddings."""
        if outlet:
            expected, found = outlet.apply(self.scores, groups), model.score(self.windows)[:, -len(groups) :]
        else:
            expected, found = self.scores, model.embed(self.windows)
        differences, precision = Differences.between(expected, found), self.source.precision
        odds = np.median(np.abs(_log_odds(expected) - _log_odds(found)).max(axis=1)) if outlet else 0
        if not (differences.nearly_all <= NEARLY_ALL[precision] and (precision == "int8" or odds <= LOG_ODDS)):
            raise PanthootError(
                f"the imported model disagrees with {self.source.runtime} on {differences.windows} windows "
                f"(by up to {differences.largest:.2g}, and usually by {odds:.2g} in log odds), so nothing was written"
                + "; import the model's float32 file if it has one"
                * (precision == "int8")
            )
        return differences


def _sounds(inlet: Inlet, audio: Sequence[Path]) -> Iterator[tuple[Floats, int]]:
    """The forest has a hiss above its own band, like any real recording, and is sped up to suit a model for bats."""
    front = inlet.front
    rate = RATE if front.high_hz <= 24_000 else front.sample_rate
    scene = Resampled(rate, front.sample_rate, 1).push(make_scene()[0][:, None], last=True)
    yield scene + np.random.default_rng(0).normal(0, 1e-4, scene.shape).astype(np.float32), front.sample_rate
    files = find_audio(audio)
    for path in files[:: -(-len(files) // FILES) or 1]:
        with AudioFile(path) as file:
            front.check_source(file.rate, path)
            if blocks := list(file.blocks(end_s=WINDOWS * front.timing.step_s / min(len(files), 4))):
                yield np.concatenate(blocks), file.rate


def _log_odds(probabilities: Floats) -> Floats:
    inside = probabilities.clip(1e-5, 1 - 1e-3)
    odds: Floats = np.log(inside / (1 - inside))
    return odds

"""The description of a source: what it hears, and what its outputs mean."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Words, first_problem
from panthoot_edge.features.mel import MelFrontEnd, MelOptions
from panthoot_edge.features.waveform import WaveformFrontEnd

Front = WaveformFrontEnd | MelFrontEnd
_SAME_AS = {"log_mel": "mel", "logmel": "mel", "db": "decibels"}
_MEL_ONLY = {*MelOptions.model_fields, "frame_samples", "hop_samples", "n_fft", "bands", "layout"}


class Spec(MelOptions):
    """`docs/import.md` explains each line. What is left out comes from the source itself, where it can."""

    name: str | None = None
    licence: str = "not stated"
    url: str = ""
    sample_rate: int | None = Field(default=None, ge=100, le=768_000)
    window_s: float | None = Field(default=None, gt=0, le=600)
    step_s: float | None = Field(default=None, gt=0, le=600)
    low_hz: float = 0
    high_hz: float | None = None
    front_end: Literal["waveform", "mel"] = "waveform"
    frame_samples: int | None = None
    hop_samples: int | None = Field(default=None, ge=1)
    n_fft: int | None = None
    bands: int | None = None
    layout: Literal["frames_first", "bands_first"] | None = None
    mean: float = 0
    deviation: float = Field(default=1, gt=0)
    labels: Words = ()
    label_file: Path | None = None
    activation: Literal["sigmoid", "softmax", "none"] | None = None
    output: str | None = None
    embedding: str | None = None

    @field_validator("front_end", "layout", "activation", "taper", "scale", "log", mode="before")
    @classmethod
    def _as_people_write_it(cls, word: Any) -> Any:
        plain = re.sub(r"[\s-]+", "_", str(word).strip().lower())
        return _SAME_AS.get(plain, plain)

    def over(self, known: Self) -> Self:
        return known.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})

    def front(self, sizes: list[int | None]) -> tuple[Front, bool]:
        """For an input of these sizes, None where any will do. Also whether its bands come before its frames."""
        rate: int = self._needs("sample_rate")
        band: dict[str, Any] = {"sample_rate": rate, "low_hz": self.low_hz, "high_hz": self.high_hz or rate / 2}
        try:
            if self.front_end == "waveform":
                if for_mel := self.model_fields_set & _MEL_ONLY:
                    raise PanthootError(f"the description sets {min(for_mel)}, so it also needs `front_end: mel`")
                window, step = self._counts(sizes[0], rate, "samples")
                return WaveformFrontEnd(**band, window_samples=window, step_samples=step), False
            hop, frame = self._needs("hop_samples"), self.frame_samples or self._needs("n_fft")
            bands_first = self._are_bands_first(sizes)
            window, step = self._counts(sizes[bands_first], rate / hop, "frames")
            return MelFrontEnd(
                **band | self.model_dump(include=set(MelOptions.model_fields)),
                frame_samples=frame,
                hop_samples=hop,
                n_fft=self.n_fft or frame,
                bands=self._needs("bands"),
                window_frames=window,
                step_frames=step,
            ), bands_first
        except ValidationError as error:
            raise PanthootError(f"wrong description: {first_problem(error)}") from None

    def _needs(self, name: str) -> Any:
        if (value := getattr(self, name)) is None:
            raise PanthootError(f"the description needs a line `{name}: ...`; docs/import.md has examples")
        return value

    def _are_bands_first(self, sizes: list[int | None]) -> bool:
        bands = self._needs("bands")
        layouts = [name for name, size in zip(("bands_first", "frames_first"), sizes, strict=True) if size == bands]
        if len(layouts) != 1 and not self.layout and (layouts or None in sizes):
            raise PanthootError("the description needs `layout: frames_first` or `layout: bands_first`")
        first = self.layout == "bands_first" if self.layout else layouts == ["bands_first"]
        if (size := sizes[not first]) not in (None, bands):
            raise PanthootError(f"the description has {bands} bands, but the model takes {size}")
        return first

    def _counts(self, size: int | None, per_s: float, unit: str) -> tuple[int, int]:
        """The window and the step. A spectrogram's frames may be a few more or less than its length suggests."""
        window = size or round(self._needs("window_s") * per_s)
        slack = 1 if unit == "samples" else 1 + (self.frame_samples or self.n_fft or 0) / (self.hop_samples or 1)
        if self.window_s and abs(self.window_s * per_s - window) > slack:
            raise PanthootError(
                f"a window of {self.window_s:g} s has {self.window_s * per_s:.0f} {unit}, but the model takes "
                f"{window}; look at sample_rate and window_s"
            )
        step = max(1, round(self.step_s * per_s) if self.step_s else window // 2)
        if not window / 100 <= step <= window + slack:
            raise PanthootError(
                f"a step of {step / per_s:g} s does not suit a window of {window / per_s:g} s; "
                "it must be from a hundredth of the window to all of it"
            )
        return window, min(step, window)

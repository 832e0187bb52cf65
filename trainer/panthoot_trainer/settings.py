"""Everything that `train` can be told. `docs/settings.md` explains each."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.settings import Record, Words, pairs
from panthoot_edge.detect.card import Activation
from panthoot_edge.detect.settings import ZoneName
from panthoot_edge.features.band import RATES


def _range(value: Any) -> Any:
    ends = value.split(":") if isinstance(value, str) else value
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r} is not a range; write LOW:HIGH, such as 100:2500") from None
    if not low <= high:
        raise ValueError(f"{low:g}:{high:g} runs backwards; write the lower number first")
    return low, high


Range = Annotated[tuple[float, float], BeforeValidator(_range)]
Kind = Literal["tiny", "cnn10", "cnn12", "svm", "head", "sonotype"]
Share = Annotated[float, Field(ge=0, le=1)]


class DataSettings(Record):
    """How DATA is read."""

    label_column: str | None = None
    label_map: Annotated[dict[str, str], BeforeValidator(pairs)] = Field(default_factory=dict)
    unmarked: Literal["unknown", "background"] = "unknown"
    hold_out: Words = ()
    date_order: DateOrder | None = None
    folders_are_classes: bool = False
    deployments: Path | None = None
    timezone: ZoneName | None = None


TINY = {
    "overview_s": 4,
    "epochs": 12,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "weight_decay": 0.05,
    "dropout": 0.1,
    "max_norm": 0,
    "schedule": "one-cycle",
    "keep": "last",
    "mask_probability": 0.5,
    "band_shift": 2,
    "mix": 1,
    "background_weight": 2,
    "rare_boost": 0.5,
}


PAPER = {"backbone": "vgg19.tv_in1k", "epochs": 300, "patience": 15, "copies": 16}


class TrainSettings(DataSettings):
    """The defaults here are the published CNN recipe. `TINY` lists where the default model departs from it."""

    model: Kind = "tiny"
    band: Range | None = None
    sample_rate: int | None = None
    overview_s: int = 0
    seed: int = Field(default=0, ge=0, lt=2**32)
    validation_share: float = Field(default=0.2, gt=0, le=0.5)
    device: str = "auto"
    cache_dir: Path | None = None

    epochs: int = Field(default=20, ge=1)
    crops_per_epoch: int = Field(default=11200, ge=2)
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=1e-4, gt=0, le=1)
    weight_decay: float = Field(default=1e-3, ge=0)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    max_norm: float = Field(default=4, ge=0)
    schedule: Literal["plateau", "one-cycle"] = "plateau"
    patience: int = Field(default=2, ge=1)
    rate_factor: float = Field(default=0.5, gt=0, lt=1)
    min_learning_rate: float = Field(default=1e-6, ge=0)
    keep: Literal["best", "last"] = "best"
    bf16: bool = True
    background_weight: float = Field(default=1, gt=0, le=100)
    rare_boost: float = Field(default=0, ge=0, le=2)

    mask_probability: Share = 0.7
    frequency_masks: int = Field(default=2, ge=0, le=64)
    frequency_mask_bands: int = Field(default=8, ge=0, lt=64)
    time_masks: int = Field(default=2, ge=0, le=64)
    time_mask_frames: int = Field(default=10, ge=0, lt=64)
    band_shift: int = Field(default=0, ge=0, lt=64)

    mix: Share = 0
    snr_db: Range = (0, 20)
    noise: Path | None = None
    speed_change: float = Field(default=0.14, ge=0, le=0.5)

    teacher: str | None = None
    unlabelled: Path | None = None
    unlabelled_share: float = Field(default=0.5, gt=0, lt=1)

    mined_audio: Path | None = None
    mined_hours: float = Field(default=2, gt=0, le=100)

    embedding: Path | None = None

    svm_features: int = Field(default=50, ge=1, le=1140)
    svm_windows: int = Field(default=6000, ge=100)
    ranking: Path | None = None
    rfe: bool = False

    recipe: Literal["default", "paper"] = "default"
    backbone: str = "resnet18.a1_in1k"
    copies: int = Field(default=8, ge=0, le=100)
    taxa: Annotated[dict[str, str], BeforeValidator(pairs)] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _with_the_models_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = {"model": "head", **values} if values.get("embedding") else values
        defaults = (
            TINY
            if values.get("model", "tiny") == "tiny"
            else {"mix": 0.5}
            if values.get("noise") and values["model"] not in ("svm", "head")
            else {}
        )
        return {**defaults, **(PAPER if values.get("recipe") == "paper" else {}), **values}

    @model_validator(mode="after")
    def _fits_together(self) -> "TrainSettings":
        if self.band and not (self.band[0] >= 0 and self.band[0] + 100 <= self.band[1] <= RATES[-1] / 2):
            raise ValueError(f"band must be in hertz, at least 100 wide, and within 0:{RATES[-1] // 2}")
        if self.sample_rate is not None and (self.sample_rate not in RATES):
            raise ValueError(f"sample_rate must be one of {', '.join(map(str, RATES))}")
        if self.overview_s not in (0, 1, 2, 4, 8, 16):
            raise ValueError("overview_s must be 0, 1, 2, 4, 8 or 16")
        if self.band and self.sample_rate and self.sample_rate < 2 * self.band[1]:
            raise ValueError(f"a sample_rate of {self.sample_rate} cannot hold a band up to {self.band[1]:g} Hz")
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise ValueError(f"device is {self.device!r}, but should be auto, cpu, cuda, cuda:N or mps")
        if (self.teacher is None) != (self.unlabelled is None):
            raise ValueError("--teacher and --unlabelled go together: a model, and the audio for it to label")
        if self.model in ("svm", "head", "sonotype") and (self.teacher or self.mined_audio):
            raise ValueError("only tiny, cnn10 and cnn12 can learn from a teacher or from --site-audio")
        if (self.model == "head") != (self.embedding is not None):
            raise ValueError("--model head and --embedding go together; `panthoot import` makes a model for it")
        if self.model == "head" and (self.band or self.sample_rate or self.noise or self.mix):
            raise ValueError("a head hears what its embedding hears, so --band, --noise and --mix are not for it")
        if self.model != "sonotype" and (self.recipe, self.backbone) != ("default", "resnet18.a1_in1k"):
            raise ValueError("--recipe and --backbone are for --model sonotype")
        if self.model == "svm" and (self.noise or self.mix):
            raise ValueError("an SVM mixes nothing while it trains; make its mixtures with `panthoot data synthesize`")
        if self.model != "svm" and (self.rfe or self.ranking):
            raise ValueError("--rfe and --ranking are for --model svm")
        return self

    def for_targets(self, count: int) -> "TrainSettings":
        """Unless it is told otherwise, `tiny` trains for longer when it has more to tell apart."""
        if self.model != "tiny" or "crops_per_epoch" in self.model_fields_set:
            return self
        return self.model_copy(update={"crops_per_epoch": 4096 * min(max(count, 5), 20)})

    @property
    def activation(self) -> Activation:
        return "sigmoid" if self.model == "tiny" else "softmax"

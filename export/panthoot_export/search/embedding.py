"""The search's default embedding: a frozen image network that looks at the band's spectrogram."""

import hashlib
import logging
import math
from contextlib import suppress

import onnx
import platformdirs

from panthoot_edge import __version__
from panthoot_edge.common.files import write_durably
from panthoot_edge.detect.card import FORMAT, ModelCard
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import RESAMPLER_PASSBAND, rate_holding
from panthoot_edge.features.filters import mel_edges
from panthoot_edge.features.mel import MelFrontEnd
from panthoot_export.model_file import with_card
from panthoot_trainer.search.embedding import STRETCH_S

log = logging.getLogger(__name__)
BACKBONE = "resnet18.a1_in1k"
FRAMES, BANDS, FLOOR = 256, 128, 1e-14


def front_end_for(band: tuple[float, float]) -> MelFrontEnd:
    rate = rate_holding(band[1] / RESAMPLER_PASSBAND)
    hop, edges = rate * STRETCH_S // FRAMES, mel_edges(BANDS, *band)
    n_fft = min(2 ** math.ceil(math.log2(max(1.5 * hop, rate / (edges[2] - edges[0])))), 2**15)
    return MelFrontEnd(
        sample_rate=rate,
        low_hz=band[0],
        high_hz=band[1],
        frame_samples=n_fft,
        hop_samples=hop,
        n_fft=n_fft,
        bands=BANDS,
        log="natural",
        floor=FLOOR,
        window_frames=FRAMES,
        step_frames=FRAMES,
    )


def default_embedding(band: tuple[float, float], backbone: str | None = None) -> Model:
    card = ModelCard(
        format=FORMAT,
        kind="spectrogram",
        labels=(),
        activation="sigmoid",
        precision="int8",
        front_end=front_end_for(band),
        clip_s=STRETCH_S,
        rules={},
        batch=1,
    )
    return Model(with_card(_graph(backbone), card), "the default embedding")


def _graph(backbone: str | None) -> onnx.ModelProto:
    """The usual one serves every band, so it is made once on each machine."""
    name = hashlib.sha256(f"{__version__} {BACKBONE}".encode()).hexdigest()[:12]
    kept = platformdirs.user_cache_path("panthoot") / f"embedding-{name}.onnx"
    if not backbone and kept.is_file():
        return onnx.load(kept)
    log.info("Preparing %s, the network that compares sounds. This takes a minute.", backbone or BACKBONE)
    from panthoot_export.search.network import spectrogram_graph

    graph = spectrogram_graph(backbone or BACKBONE, front_end_for((100, 2500)))
    if not backbone:
        with suppress(OSError):
            write_durably(kept, graph.SerializeToString())
    return graph

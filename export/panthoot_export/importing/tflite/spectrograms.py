"""BirdNET's spectrograms, each as one matrix product.

It cuts frames, tapers them, keeps the real part of their Fourier transform, and sums that into mel bands. All of this
is linear, so each band is one fixed filter that slides along the samples.
"""

import numpy as np

from panthoot_export.importing.tflite.reading import RESHAPING, NotConvertible, Operator, Tensor, operators_to


def fuse_spectrograms(*ends: Tensor) -> None:
    """Put a `FILTER_BANK` in the place of each. It takes samples, and filters shaped (bands, length)."""
    for bands in operators_to(*ends):
        real = bands.kind in ("FULLY_CONNECTED", "BATCH_MATMUL") and _before(bands.inputs[0], "CAST", "REAL")
        if not real or not (transform := _before(real.inputs[0], "RFFT2D")):
            continue
        tapering = _before(transform.inputs[0], "MUL")
        if not tapering or not (framing := _before(tapering.inputs[0], "GATHER")):
            raise NotConvertible("a spectrogram that is not made as BirdNET's is")
        (pieces, places), taper, weights = framing.inputs, tapering.inputs[1].value, bands.inputs[1].value
        if bands.kind == "BATCH_MATMUL" and not bands.options["adjY"]:
            weights = weights.T
        waves = np.cos(2 * np.pi / taper.size * np.outer(np.arange(weights.shape[1]), np.arange(taper.size)))
        filters = (weights @ waves * taper.ravel()).astype(np.float32)
        # TensorFlow gathers a frame from pieces whose length divides both the frame's and the hop.
        hop = int(places.value[1, 0] - places.value[0, 0]) * pieces.shape[-1]
        samples = pieces
        while samples.maker and samples.maker.kind in (*RESHAPING, "STRIDED_SLICE"):
            samples = samples.maker.inputs[0]
        inputs = [samples, Tensor(filters.shape, stored=filters)]
        bands.output.maker = Operator("FILTER_BANK", inputs, bands.output, {"hop": hop})


def _before(tensor: Tensor, *kinds: str) -> Operator | None:
    """The operator that made these values, in whatever shape, if it is of one of these kinds."""
    while tensor.maker and tensor.maker.kind in RESHAPING:
        tensor = tensor.maker.inputs[0]
    return tensor.maker if tensor.maker and tensor.maker.kind in kinds else None

"""MFCCs and RASTA-PLP cepstra (Hermansky & Morgan 1994), on 25 ms of sound every 10 ms."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.filters import OnePole, bark_centres, bark_filters, hann, mel_filters
from panthoot_edge.features.spectra import Analysis, Spectra

MFCCS, PLP_ORDER = 25, 12
COEFFICIENTS = MFCCS + PLP_ORDER + 1
MEL_BANDS, BARK_BANDS = 40, 21
STEP = 25
FRAME_S, HOP_S = 0.025, 0.01
RASTA_TAPS, RASTA_POLE = (0.2, 0.1, 0, -0.1, -0.2), 0.94

_DCT = np.sqrt(2 / MEL_BANDS) * np.cos(np.pi * np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(MFCCS)) / MEL_BANDS)
_DCT[:, 0] /= np.sqrt(2)
_AUTOCORRELATION = np.fft.irfft(np.eye(BARK_BANDS))[:, : PLP_ORDER + 1].copy()


@cache
def _analysis(front: BandFrontEnd, mel: bool, bark: bool) -> Analysis:
    rate, band = front.sample_rate, (front.low_hz, front.high_hz)
    banks = [mel_filters(MEL_BANDS, *band, rate, front.n_fft)] * mel + [
        bark_filters(BARK_BANDS, *band, rate, front.n_fft)
    ] * bark
    taper = hann(round(FRAME_S * rate))
    return Analysis.of(
        rate=rate, hop=round(HOP_S * rate), step=STEP, n_fft=front.n_fft, taper=taper, filters=np.hstack(banks)
    )


class Cepstra:
    """Frames of one stream, shaped (frames, the chosen coefficients)."""

    def __init__(self, front: BandFrontEnd, rate: int, channels: int, chosen: NDArray[np.int64]) -> None:
        self._dct = _DCT[:, chosen[chosen < MFCCS]].astype(np.float32, order="C")
        self._plp = chosen[chosen >= MFCCS] - MFCCS
        self._spectra = Spectra(_analysis(front, bool(self._dct.size), bool(self._plp.size)), rate, channels)
        self._floor, self._width = 10 ** (front.floor_db / 10), len(chosen)
        square = bark_centres(BARK_BANDS, front.low_hz, front.high_hz) ** 2 + 1
        self._loudness = np.log((square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6))
        self._pole = OnePole(RASTA_POLE, 1, STEP, np.zeros(BARK_BANDS, np.float32))
        self._past: Floats | None = None

    def push(self, samples: Floats) -> Floats:
        return self._frames(self._spectra.push(samples))

    def finish(self) -> Floats:
        energies, count = self._spectra.finish()
        return self._frames(energies)[:count]

    def _frames(self, energies: Floats) -> Floats:
        if not len(energies):
            return np.empty((0, self._width), np.float32)
        logs, parts = np.log(np.maximum(energies, self._floor)), []
        if self._dct.size:
            parts.append(logs[..., :MEL_BANDS] @ self._dct)
        if self._plp.size:
            auditory = np.exp(0.33 * (self._rasta(logs[..., -BARK_BANDS:]) + self._loudness))
            parts.append(lpc_cepstra(auditory @ _AUTOCORRELATION)[..., self._plp])
        return np.concatenate(parts, axis=2, dtype=np.float32).reshape(-1, self._width)

    def _rasta(self, logs: Floats) -> Floats:
        """The stream is taken to have sounded like its first frame for ever, which leaves the filter at rest."""
        frames, memory = logs.reshape(-1, BARK_BANDS), len(RASTA_TAPS) - 1
        frames = np.concatenate([frames[:1].repeat(memory, axis=0) if self._past is None else self._past, frames])
        self._past = frames[-memory:]
        changes = sum(tap * frames[memory - age : len(frames) - age] for age, tap in enumerate(RASTA_TAPS) if tap)
        return self._pole.filter(np.reshape(changes, logs.shape))


def lpc_cepstra(autocorrelation: np.ndarray) -> np.ndarray:
    """The cepstrum of the all-pole model (Levinson-Durbin), along the last axis. The first value is its log gain."""
    lags = np.ascontiguousarray(autocorrelation.reshape(-1, autocorrelation.shape[-1]).T)
    poles, error = np.zeros_like(lags), lags[0] * (1 + 1e-9)
    poles[0] = 1
    for order in range(1, len(lags)):
        reflection = -(poles[:order] * lags[order:0:-1]).sum(axis=0) / error
        poles[1 : order + 1] += reflection * poles[order - 1 :: -1][:order]
        error = error * (1 - reflection**2)
    cepstra = np.empty_like(lags)
    cepstra[0] = np.log(error)
    for n in range(1, len(lags)):
        cepstra[n] = -poles[n] - (np.arange(1, n)[:, None] / n * cepstra[1:n] * poles[n - 1 : 0 : -1]).sum(axis=0)
    return cepstra.T.reshape(autocorrelation.shape)

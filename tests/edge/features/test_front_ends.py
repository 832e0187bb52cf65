"""The front ends of imported models."""

import numpy as np
import pytest
import torch
import torchaudio
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.features.mel import MelFrontEnd
from panthoot_edge.features.waveform import WaveformFrontEnd
from tests.support import sounds

SOUND = sounds.recording(4, [("hoot", 1, 3)])
MEL = {"sample_rate": 8000, "low_hz": 100, "high_hz": 3500, "bands": 24, "window_frames": 30, "step_frames": 20}
MEL |= {"frame_samples": 256, "hop_samples": 100, "n_fft": 256}
LEVELLED = MelFrontEnd(**MEL, bandpass={"low_hz": 200, "high_hz": 2000}, pcen={}, standardise_s=1, deltas=True)
WAVEFORM = WaveformFrontEnd(sample_rate=8000, low_hz=0, high_hz=4000, window_samples=12000, step_samples=4000)


def windows_of(front, *blocks, rate=8000, **options):
    blocks = [block.reshape(len(block), -1 if len(block) else 1) for block in blocks]
    return np.concatenate(list(front.windows(rate, blocks[0].shape[1], **options).of(blocks)))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"mel_scale": "slaney", "norm": "slaney", "center": False}),
        ({"scale": "htk", "equal_area": False, "power": 1, "centred": True}, {"power": 1, "pad_mode": "constant"}),
        ({"scale": "htk", "taper": "hamming"}, {"norm": "slaney", "center": False, "window_fn": torch.hamming_window}),
    ],
)
def test_a_described_mel_spectrogram_is_torchaudios(ours, theirs):
    transform = torchaudio.transforms.MelSpectrogram(8000, 256, 256, 100, 100, 3500, n_mels=24, **theirs)
    expected = 10 * np.log10(transform(torch.from_numpy(SOUND)).numpy().T)
    found = windows_of(MelFrontEnd(**MEL, **ours), SOUND)
    np.testing.assert_allclose(found[:14], [expected[20 * n :][:30] for n in range(14)], atol=0.02)


def test_a_waveform_is_cut_at_its_step_and_a_short_tail_gets_no_window_of_its_own():
    assert np.array_equal(windows_of(WAVEFORM, SOUND), [SOUND[4000 * n :][:12000] for n in range(6)])
    assert [len(windows_of(WAVEFORM, np.r_[SOUND, SOUND[:more]])) for more in (199, 200)] == [6, 7]
    assert np.array_equal(windows_of(WAVEFORM, SOUND[:9]), [np.r_[SOUND[:9], np.zeros(11991)]])
    assert np.array_equal(windows_of(WAVEFORM, SOUND, chunks=True).ravel()[:32000], SOUND)


@pytest.mark.parametrize("front", [WAVEFORM, MelFrontEnd(**MEL)], ids=["waveform", "mel"])
def test_channels_in_opposite_phase_do_not_cancel(front):
    np.testing.assert_allclose(windows_of(front, np.c_[SOUND, -SOUND]), windows_of(front, SOUND), atol=1e-3)


@given(
    st.sampled_from([WAVEFORM, MelFrontEnd(**MEL), MelFrontEnd(**MEL | {"step_frames": 7, "centred": True}), LEVELLED]),
    st.sampled_from([8000, 11025]),
    st.lists(st.integers(0, len(SOUND)), max_size=8),
)
def test_windows_are_the_same_however_the_stream_is_cut(front, rate, cuts):
    pieces = windows_of(front, *np.split(SOUND, sorted(cuts)), rate=rate)
    assert np.array_equal(pieces, windows_of(front, SOUND, rate=rate))
    assert pieces.shape[1:] == front.shape


@pytest.mark.parametrize("length", [0, 1, 300, 900, len(SOUND)])
def test_silence_and_the_shortest_streams_stay_numbers_when_levelled(length):
    for samples in (SOUND[:length], 0 * SOUND[:length], 1e11 * SOUND[:length]):
        windows = windows_of(LEVELLED, samples)
        assert (bool(len(windows)), np.isfinite(windows).all()) == (bool(length), True)


def test_standardising_forgets_a_level_that_has_passed():
    windows = windows_of(MelFrontEnd(**MEL, standardise_s=1), np.r_[sounds.noise(4) / 100, sounds.noise(12)])
    assert (windows[16].mean() > 1, abs(windows[-4].mean()) < 0.2) == (True, True)
    assert windows[-4].std() == pytest.approx(1, abs=0.2)

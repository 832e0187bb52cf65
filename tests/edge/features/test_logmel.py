import numpy as np
import pytest
import torch
import torchaudio
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from torchlibrosa import LogmelFilterBank, Spectrogram

from panthoot_edge.features.band import RATES
from panthoot_edge.features.descriptors import DescriptorFrontEnd
from panthoot_edge.features.filters import mel_filters
from panthoot_edge.features.logmel import OVERVIEW_GAIN, LogMel, LogMelFrontEnd, analysis_of, decibels
from panthoot_edge.features.spectra import Spectra
from tests.support.sounds import RATE, noise, recording

FRONT = LogMelFrontEnd.for_band(100, 2500, overview_s=4)
bands = st.tuples(st.integers(0, 4000), st.integers(300, 9000)).map(lambda band: (band[0], sum(band)))


def log_mel(front, samples):
    spectra = Spectra(analysis_of(front), front.sample_rate, 1)
    first, (rest, count) = spectra.push(samples[:, None]), spectra.finish()
    return decibels(np.concatenate([first.reshape(-1, 64), rest.reshape(-1, 64)[:count]]), front)


def frames_of(samples, rate=RATE):
    features = LogMel(FRONT, rate, 1 if samples.ndim == 1 else samples.shape[1])
    return np.concatenate([features.push(samples.reshape(len(samples), -1)), features.finish()])


def windows_of(blocks, front=FRONT, rate=RATE, **options):
    return np.concatenate(list(front.windows(rate, **options).of(block[:, None] for block in blocks)))


@given(bands, st.integers(0, 1000))
def test_log_mel_equals_torchlibrosas(band, seed):
    front = LogMelFrontEnd.for_band(*band)
    samples = noise(0.7, seed, front.sample_rate) * np.linspace(
        0.1, 10, round(0.7 * front.sample_rate), dtype=np.float32
    )
    power = torch.stft(
        torch.from_numpy(samples),
        front.n_fft,
        front.hop,
        window=torch.hann_window(front.n_fft),
        center=False,
        return_complex=True,
    )
    bank = LogmelFilterBank(front.sample_rate, front.n_fft, 64, *band, amin=1e-12, top_db=None)
    np.testing.assert_allclose(log_mel(front, samples), bank(power.abs().T ** 2), atol=0.02)


def test_the_whole_of_torchlibrosas_chain_gives_the_same():
    samples = recording(2, [("hoot", 0.5, 1.5)], rate=FRONT.sample_rate)
    power = Spectrogram(FRONT.n_fft, FRONT.hop, center=False)(torch.from_numpy(samples)[None])
    expected = LogmelFilterBank(FRONT.sample_rate, FRONT.n_fft, 64, 100, 2500, amin=1e-12, top_db=None)(power)[0, 0]
    np.testing.assert_allclose(log_mel(FRONT, samples), expected, atol=0.01)


def test_mel_filters_equal_torchaudios():
    expected = torchaudio.functional.melscale_fbanks(257, 100, 7000, 64, 16000, "slaney", "slaney")
    np.testing.assert_allclose(mel_filters(64, 100, 7000, 16000, 512), expected, atol=1e-6)


@given(bands)
def test_a_band_gets_a_whole_hop_and_no_empty_filter(band):
    front = LogMelFrontEnd.for_band(*band)
    assert front.hop * 128 == front.sample_rate
    assert front.sample_rate in RATES
    assert analysis_of(front).filters.any(axis=0).all()


def test_one_channel_adapts_from_the_first_window_and_the_other_keeps_the_shape():
    samples = recording(6, [("hoot", 2, 6)], rate=FRONT.sample_rate)
    levels, keep = log_mel(FRONT, samples), np.exp(-1 / (1.5 * 128))
    means, _ = lfilter([1 - keep], [1, -keep], levels, axis=0, zi=keep * levels[:64].mean(axis=0)[None])
    frames = frames_of(samples, FRONT.sample_rate)
    np.testing.assert_allclose(frames[:, 0] * 10, (levels - means).clip(-50, 50), atol=1e-3)
    np.testing.assert_allclose(
        frames[:, 1] * 10, (levels - levels.mean(axis=1, keepdims=True)).clip(-50, 50), atol=1e-3
    )


def test_gain_makes_no_difference():
    samples = recording(3, [("whistle", 1, 2)])
    np.testing.assert_allclose(frames_of(samples * 0.1), frames_of(samples * 10), atol=0.02)


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0, 1), (1, 0)])
def test_stereo_gives_the_frames_of_mono(gains):
    samples = recording(2, [("hoot", 1, 2)])
    np.testing.assert_allclose(frames_of(samples[:, None] * np.float32(gains)), frames_of(samples), atol=0.02)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_bad_sample_does_not_spoil_the_rest_of_the_stream(value):
    samples = noise(20)
    clean, samples[RATE] = frames_of(samples), value
    frames = frames_of(samples)
    assert np.isfinite(frames).all()
    np.testing.assert_allclose(frames[-64:], clean[-64:], atol=0.01)


@given(st.lists(st.integers(0, 5 * RATE)), st.booleans(), st.booleans())
def test_any_cutting_gives_the_same_windows_to_the_bit(cuts, chunks, svm):
    front, samples = (
        DescriptorFrontEnd.keeping(FRONT, range(0, 1140, 7)) if svm else FRONT,
        recording(5, [("hoot", 1, 3)]),
    )
    pieces = windows_of(np.split(samples, sorted(cuts)), front, chunks=chunks)
    assert np.array_equal(pieces, windows_of([samples], front, chunks=chunks))


@given(st.integers(1, 3 * RATE))
def test_chunks_are_consecutive_and_the_last_is_zero_padded(count):
    samples = noise(count / RATE + 0.001)
    frames, chunks = frames_of(samples), windows_of([samples], chunks=True)
    joined = chunks[:, :2].transpose(0, 2, 1, 3).reshape(-1, 2, 64)
    assert len(chunks) == -(-len(frames) // 64) >= 1
    assert np.array_equal(joined[: len(frames)], frames)
    assert not joined[len(frames) :].any()


def test_the_overview_is_the_four_seconds_up_to_the_windows_end():
    samples = recording(8, [("hoot", 3, 4)])
    frames, windows = frames_of(samples), windows_of([samples])
    expected = frames[20 * 32 + 64 - 512 : 20 * 32 + 64, 0].reshape(64, 8, 64).mean(axis=1)
    np.testing.assert_allclose(windows[20, 2], expected * OVERVIEW_GAIN, atol=1e-5)
    assert not windows[0, 2, :56].any()


@given(st.lists(st.integers(1, 3 * RATE), min_size=1, max_size=4), st.randoms())
def test_windows_that_are_cut_later_are_those_of_the_whole_stream(sizes, random):
    samples, windows = noise(sum(sizes) / RATE + 1, 0), FRONT.windows(RATE)
    batches = [windows.offer(block[:, None]) for block in np.split(samples, np.cumsum(sizes))]
    windows.finish()
    expected = windows_of([samples])
    for batch in batches:
        chosen = random.sample(range(len(batch)), len(batch) // 2)
        np.testing.assert_array_equal(batch[chosen], expected[chosen])
        expected = expected[len(batch) :]

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.signal
import torchaudio
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.features import cepstra
from panthoot_edge.features.descriptors import NAMES, DescriptorFrontEnd, Descriptors
from panthoot_edge.features.filters import bark_centres, bark_filters, hann
from panthoot_edge.features.logmel import LogMelFrontEnd
from tests.support.sounds import recording

FRONT = DescriptorFrontEnd.keeping(LogMelFrontEnd.for_band(100, 2500), range(1140))
SAMPLES = recording(2, [("hoot", 0.7, 1.6)], rate=6400)


def features(front=FRONT, samples=SAMPLES):
    return np.concatenate(list(front.windows(6400).of([samples[:, None]])))


def tracks():
    return cepstra.Cepstra(FRONT, 6400, 1, np.arange(38)).push(SAMPLES[:, None])


def power():
    frames = np.lib.stride_tricks.sliding_window_view(SAMPLES, 160)[::64]
    return np.abs(np.fft.rfft(frames * hann(160), FRONT.n_fft))[: len(tracks())] ** 2


def test_there_are_1140_different_features_every_quarter_second():
    values = features()
    assert len(set(NAMES)) == 1140
    assert values.shape == (7, 1140)
    assert np.isfinite(values).all()


def test_mfccs_equal_those_from_torchaudios_filters_and_scipys_dct():
    mel = power() @ torchaudio.functional.melscale_fbanks(129, 100, 2500, 40, 6400, "slaney", "slaney").numpy()
    np.testing.assert_allclose(tracks()[:, :25], scipy.fft.dct(np.log(mel), norm="ortho")[:, :25], atol=1e-3)


def test_rasta_plp_equals_a_plain_rendering_of_the_recipe():
    logs = np.log(power() @ bark_filters(21, 100, 2500, 6400, FRONT.n_fft))
    filtered = scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.94], logs - logs[0], axis=0)
    square = bark_centres(21, 100, 2500) ** 2 + 1
    auditory = (np.exp(filtered) * (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)) ** 0.33
    for frame, found in zip(auditory[::20], tracks()[::20, 25:], strict=True):
        lags = np.fft.irfft(frame)[:13]
        poles = scipy.linalg.solve_toeplitz(lags[:12], lags[1:])
        model = (lags[0] - poles @ lags[1:]) / np.abs(np.fft.rfft([1, *-poles], 4096)) ** 2
        np.testing.assert_allclose(found, np.fft.irfft(np.log(model))[:13], atol=1e-3)


def slope(track):
    return scipy.signal.savgol_filter(track, 5, 1, deriv=1, mode="nearest")


def test_functionals_are_what_their_names_say():
    track, time = tracks()[25:75, 3], np.linspace(0, 1, 50)
    delta = slope(track)
    for prefix, x in (
        ("", track),
        ("delta_", delta),
        ("delta2_", slope(delta)),
    ):
        crossings = np.mean(np.diff(np.sign(x)) != 0)
        expected = [x.mean(), x.std(), np.polyfit(time, x, 2)[0], *np.polyfit(time, x, 1)]
        expected += [x.max(), time[x.argmax()], x.min(), time[x.argmin()], crossings]
        first = NAMES.index(f"{prefix}mfcc3_mean")
        np.testing.assert_allclose(features()[1, first : first + 10], expected, atol=1e-3)


@given(st.lists(st.integers(0, 1139), min_size=1, max_size=50, unique=True))
def test_kept_features_equal_their_columns_of_the_whole(kept):
    np.testing.assert_allclose(features(DescriptorFrontEnd.keeping(FRONT, kept)), features()[:, kept], atol=1e-3)


def test_only_what_the_kept_features_need_is_computed(monkeypatch):
    front = DescriptorFrontEnd.keeping(FRONT, [NAMES.index("mfcc2_std"), NAMES.index("delta_mfcc7_max")])
    monkeypatch.delattr(cepstra, "lpc_cepstra")
    assert Descriptors(front).coefficients.tolist() == [2, 7]
    assert features(front).shape == (7, 2)

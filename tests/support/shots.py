"""Made-up gunshots in a real forest. They show what the chain can do, and nothing about real guns."""

import numpy as np
import soundfile
import soxr
from scipy import signal

RATE, LASTS_S, EVERY_S, GRACE_S = 16000, 0.2, 10, 1.5
BAND = signal.butter(4, (100, 2500), "bandpass", fs=RATE, output="sos")


def shot(rng):
    """A blast wave, then an echo that has died away within 0.2 s."""
    time_s = np.arange(round(LASTS_S * RATE)) / RATE
    blast = (1 - (place := time_s / rng.uniform(0.001, 0.004))) * np.exp(-place)
    echo = rng.standard_normal(len(time_s)) * np.exp(-time_s / rng.uniform(0.02, 0.045)) * rng.uniform(0.1, 0.5)
    return signal.sosfilt(signal.butter(2, rng.uniform(600, 4000), fs=RATE, output="sos"), blast + echo)


def write_with_shots(path, forest_files, rng):
    """The files as one recording with a Raven table. Gives each shot's time, and whether it overdrives the input.

    Every second shot does, by up to 20 dB. The others stand 3 to 20 dB above the forest during their 0.2 s.
    """
    clips = (soundfile.read(file, always_2d=True) for file in forest_files)
    audio = np.concatenate([soxr.resample(own[:, 0], rate, RATE) * 0.01 / own[:, 0].std() for own, rate in clips])
    shots = []
    for number, around_s in enumerate(range(2, len(audio) // RATE - EVERY_S // 2, EVERY_S)):
        at_s, clipped, sound = around_s + rng.uniform(0, 3), bool(number % 2), shot(rng)
        under = audio[round(at_s * RATE) :][: len(sound)]
        if clipped:
            under += sound / abs(sound).max() * 10 ** (rng.uniform(6, 20) / 20)
        else:
            level = signal.sosfilt(BAND, under).std() / signal.sosfilt(BAND, sound).std()
            under += sound * min(level * 10 ** (rng.uniform(3, 20) / 20), 0.8 / abs(sound).max())
        shots.append((at_s, clipped))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio.clip(-1, 1), RATE)
    rows = [f"{number}\t{at_s}\t{at_s + LASTS_S}\tgunshot" for number, (at_s, _) in enumerate(shots, 1)]
    heading = "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation"
    path.with_suffix(".Table.1.selections.txt").write_text("\n".join([heading, *rows]))
    return shots


def judged(alerts_s, shots):
    """The delay of each shot that was found, for those that are not clipped and those that are; the false alerts."""
    delays_s = {False: [], True: []}
    for at_s, clipped in shots:
        delays_s[clipped] += [alert_s - at_s for alert_s in alerts_s if 0 <= alert_s - at_s <= GRACE_S][:1]
    return delays_s[False], delays_s[True], len(alerts_s) - sum(map(len, delays_s.values()))

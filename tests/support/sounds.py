import numpy as np
import soundfile

RATE = 8000
PITCHES = {"hoot": 500, "whistle": 1500}


def noise(seconds, seed=0, rate=RATE, level=0.01):
    return np.random.default_rng(seed).normal(0, level, round(seconds * rate)).astype(np.float32)


def call(label, seconds, seed=0, rate=RATE):
    """A warbling tone that any model can learn in moments."""
    time = np.arange(round(seconds * rate)) / rate
    hz = PITCHES[label] * np.random.default_rng(seed).uniform(0.95, 1.05) * (1 + 0.15 * np.sin(2 * np.pi * 4 * time))
    return (0.05 * np.sin(2 * np.pi * np.cumsum(hz) / rate)).astype(np.float32)


def recording(seconds, calls=(), seed=0, rate=RATE):
    """Noise with calls in it, each given as label, start and end."""
    samples = noise(seconds, seed, rate)
    for label, start_s, end_s in calls:
        sound = call(label, end_s - start_s, seed, rate)
        samples[round(start_s * rate) :][: len(sound)] += sound
    return samples


def write(path, samples, rate=RATE, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype)
    return path


def class_folders(folder, labels=("background", "hoot", "whistle"), count=8, seed=0):
    for number in range(count):
        for place, label in enumerate(labels):
            calls = [(label, 0, 3)] if label in PITCHES else []
            samples = recording(3, calls, seed + 100 * place + number)
            write(folder / label / f"R{number % 2}_202601{seed + number + 1:02}_0{place}0000.wav", samples)
    return folder


def raven_table(path, boxes):
    """Boxes are label, start and end."""
    lines = ["Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation"]
    for number, (label, start_s, end_s) in enumerate(boxes, 1):
        hz = PITCHES.get(label, 1000)
        lines.append(f"{number}\tSpectrogram 1\t1\t{start_s}\t{end_s}\t{hz * 0.7}\t{hz * 1.3}\t{label}")
    table = path.with_suffix(".Table.1.selections.txt")
    table.write_text("\n".join(lines) + "\n", "utf-8")
    return table


def annotated(path, seconds, boxes, seed=0):
    write(path, recording(seconds, [box for box in boxes if box[0] in PITCHES], seed))
    raven_table(path, boxes)
    return path

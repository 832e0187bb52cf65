import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge import Detector, PanthootError, predict, scan
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.demo import sounds
from panthoot_edge.demo.scene import make_scene
from panthoot_edge.detect.clips import ClipRule
from panthoot_trainer.data.levels import mixed
from tests.support.sounds import write

SCENE, BOXES = make_scene()


def feed(model, blocks, rate=sounds.RATE, **options):
    detector = Detector(model, rate, **options)
    return [event for block in blocks for event in detector.feed(block)] + detector.finish()


def ended(events):
    return [event for event in events if event.end_s is not None]


def rounded(events):
    return [(e.label, e.start_s, e.end_s, e.alert_s, pytest.approx(e.score, abs=1e-5)) for e in events]


@settings(max_examples=15)
@given(st.lists(st.integers(1, 40000), min_size=1, max_size=8))
def test_any_block_size_gives_the_same_events(apes, sizes):
    cuts = np.cumsum(np.resize([*sizes, 3000], len(SCENE)))
    whole = feed(apes, [SCENE])
    assert len(whole) == 8
    assert rounded(feed(apes, np.split(SCENE, cuts[cuts < len(SCENE)]))) == rounded(whole)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_each_sound_in_a_scene_is_one_event_even_over_a_chainsaw(apes, seed):
    samples, boxes = make_scene(seed)
    events = sorted(ended(feed(apes, [samples])), key=lambda event: event.start_s)
    assert [event.label for event in events] == [box.label for box in boxes]
    assert all(box.start_s < event.alert_s < box.end_s + 2 for event, box in zip(events, boxes, strict=True))


@pytest.mark.parametrize("call", ["apes/chimpanzee/wild_pant_hoot.flac", "apes/gibbon/FemaleGibbon_2.ogg"])
def test_a_real_call_over_a_chainsaw_that_the_starter_never_heard_raises_both(apes, data, call):
    def read(name):
        with AudioFile(data / name) as audio:
            return soxr.resample(audio.read()[:, 0], audio.rate, 16000)

    voice = read(call)
    saw = np.resize(read("noise/chainsaw/deforestation_Chainsaw1.ogg"), len(voice))
    labels = {event.label for event in feed(apes, [mixed(voice, saw, 0, 16000, (100, 2800))])}
    assert labels == {"chainsaw", call.split("/")[1]}


def test_a_chainsaw_that_runs_for_five_minutes_is_one_event_of_five_minutes(apes):
    rng = np.random.default_rng(5)
    samples = np.concatenate([sounds.forest(rng, 20) for _ in range(16)]) * 0.3
    samples[10 * sounds.RATE : 310 * sounds.RATE] += sounds.chainsaw(rng, 300)
    (event,) = ended(feed(apes, [samples]))
    assert (event.label, event.start_s, event.end_s) == (
        "chainsaw",
        pytest.approx(10, abs=1.5),
        pytest.approx(310, abs=3),
    )


@pytest.mark.parametrize("rate", [8000, 44100, 250000])
def test_the_sample_rate_makes_no_difference(apes, rate):
    events = ended(feed(apes, [soxr.resample(SCENE, sounds.RATE, rate)], rate))
    expected = ended(feed(apes, [SCENE]))
    assert [(e.label, e.start_s) for e in events] == [(e.label, pytest.approx(e.start_s, abs=0.25)) for e in expected]


def test_integers_give_the_events_of_their_floats(apes):
    whole = (SCENE * 32768).astype(np.int16)
    assert feed(apes, [whole]) == feed(apes, [whole / 32768])


@pytest.mark.parametrize("value", [0, 0.3, np.nan])
def test_a_dead_input_raises_nothing(apes, value):
    assert feed(apes, [np.full(30 * sounds.RATE, value)]) == []


def test_times_stay_right_after_lost_audio(apes):
    detector = Detector(apes, sounds.RATE)
    detector.feed(SCENE[: 2 * sounds.RATE])
    detector.skip(36_000 * sounds.RATE)
    events = detector.feed(SCENE) + detector.finish()
    assert [event.start_s - 36_002 for event in events] == [event.start_s for event in feed(apes, [SCENE])]


def test_a_short_loss_does_not_split_an_event(apes):
    saw, detector = sounds.chainsaw(np.random.default_rng(0), 10), Detector(apes, sounds.RATE)
    events = detector.feed(saw) + detector.skip(5 * sounds.RATE) + detector.feed(saw) + detector.finish()
    assert [(event.label, event.end_s) for event in events] == [
        ("chainsaw", None),
        ("chainsaw", pytest.approx(25, abs=0.3)),
    ]


def test_wrong_use_is_explained(apes):
    with pytest.raises(PanthootError, match="4000 Hz is too low"):
        Detector(apes, 4000)
    with pytest.raises(PanthootError, match="number of channels"):
        Detector(apes, 16000).feed(np.zeros((100, 2)))
    with pytest.raises(PanthootError, match="did you mean 'gibbon'"):
        Detector(apes, 16000, thresholds={"gibon": 0.5})


@pytest.mark.parametrize("seconds", [0.001, 0.2, 0.45])
def test_a_file_shorter_than_a_window_is_padded_and_scored(apes, tmp_path, seconds):
    path = write(tmp_path / "short.wav", SCENE[36 * sounds.RATE :][: round(seconds * sounds.RATE)], sounds.RATE)
    assert set(predict(apes, path).probabilities) == set(apes.labels)
    assert all(event.end_s <= seconds >= event.alert_s for event in scan(apes, path))


def test_one_call_in_a_quiet_minute_is_not_taken_for_background(apes, tmp_path):
    rng = np.random.default_rng(3)
    samples, song = sounds.forest(rng, 60) * 0.3, sounds.great_call(rng)
    samples[20 * sounds.RATE :][: len(song)] += song
    soundfile.write(tmp_path / "minute.wav", samples, sounds.RATE)
    assert predict(apes, tmp_path / "minute.wav").label == "gibbon"


def test_a_files_verdict_follows_the_published_rule():
    two, three = ClipRule(["background", "x"], "sigmoid", 2, 0.5), ClipRule(["background", "x", "y"], "softmax", 2, 0.5)
    assert two.mean(np.float32([[0, 1]] * 2 + [[1, 0]] * 6)).tolist() == [0.75, 0.25]
    assert two.mean(np.float32([[0, 1]] * 2 + [[1, 0]] * 7)).tolist() == [0.5, 0.5]
    assert [two.choose(np.float32(means)) for means in ([0.9, 0.5], [0.1, 0.49])] == [1, 0]
    assert three.choose(np.float32([0.3, 0.3, 0.4])) == 2


def test_sixteen_bit_values_are_scored_in_int64_and_refused_where_their_scale_is_open(apes, scene):
    samples, rate = soundfile.read(scene, dtype="int16")

    def events(values):
        return (detector := Detector(apes, rate)).feed(values) + detector.finish()

    assert events(np.array(samples.tolist())) == events(samples.tolist()) == events(samples) != []
    assert events(samples.astype(np.int32) << 16) == events(samples)
    for values in (samples.astype(np.int32), samples.astype(np.int64) << 16):
        with pytest.raises(PanthootError, match="full scale is not known"):
            events(values)

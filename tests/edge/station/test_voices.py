import numpy as np
import pytest
import soundfile
import soxr

from panthoot_edge.audio.excerpt import Excerpt, flac_of
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import load_model
from panthoot_edge.station.clips import voices
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.records import recorded_events
from panthoot_trainer.guard import sounds
from tests.support.stations import FOREST, GIBBON, RATE, Script, lasting, station


@pytest.fixture
def listen(apes, stopped_broker, tmp_path):
    def run(*steps, model=apes, **settings):
        station([model], tmp_path, Script(*steps), broker=stopped_broker.url, **settings).run()
        return [(event["label"], "clip" in event) for event in recorded_events(tmp_path / "state/journal.sqlite")]

    return run


@pytest.fixture
def voice(data):
    """A reader whom the guard never heard."""
    samples, rate = soundfile.read(sorted(data.glob("speech/*.ogg"))[-1], dtype="float32")
    return soxr.resample(samples, rate, RATE)[: 4 * RATE] * (0.03 / samples.std())


def spoken_over(samples, voice, at_s):
    return samples + np.pad(voice, (at_s * RATE, len(samples)))[: len(samples)]


@pytest.mark.parametrize("keep_speech", [False, True])
def test_an_alert_with_a_voice_goes_out_but_has_no_clip_unless_the_owner_wants_it(listen, voice, keep_speech):
    settings = {"keep_speech": True} if keep_speech else {}
    events = listen(GIBBON, lasting(FOREST, 10), spoken_over(GIBBON, voice, 0), **settings)
    assert [kept for label, kept in events if label == "gibbon"] == [True, keep_speech]


def test_an_alert_of_speech_never_has_a_clip(listen, voice, monkeypatch):
    monkeypatch.setattr(voices, "SCORE", 2)
    assert listen(spoken_over(lasting(FOREST, 15), voice, 5), model=load_model("guard")) == [("speech", False)]


def test_random_clips_hold_no_voices(listen, voice, tmp_path, monkeypatch):
    monkeypatch.setattr("random.expovariate", lambda _: 5)
    talk = lasting(FOREST, 40) + lasting(voice, 40)
    listen(lasting(FOREST, 28), talk, clips=False, random_clips_per_day=100, start_time="2027-01-02T05:00Z")
    assert [path.stem for path in (tmp_path / "state/clips").iterdir()] == ["random-20270102_050015Z"]


@pytest.mark.parametrize("rate", [6000, 8000, 44100, 192000])
def test_a_voice_is_heard_at_any_rate_and_forest_is_not_taken_for_one(voice, rate):
    clips = [soxr.resample(own, RATE, rate)[:, None] for own in (spoken_over(FOREST, voice, 1), FOREST, FOREST[:40])]
    assert [voices.holds_speech(flac_of(clip, rate, rate)) for clip in clips] == [True, False, False]


def test_the_quick_check_of_a_clip_agrees_with_every_score_of_its_file(voice):
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(30):
        samples, word = lasting(FOREST, rng.uniform(0.3, 9)), voice[rng.integers(RATE) :][: rng.integers(RATE)]
        at = rng.integers(len(samples))
        samples[at : at + len(word)] += word[: len(samples) - at] * rng.uniform()
        clip = Excerpt.of([samples[:, None]], RATE, RATE)
        verdicts.add(verdict := voices.holds_speech(clip))
        assert verdict == (voices.speech_score(clip.flac()) >= voices.SCORE)
    assert verdicts == {True, False}


def test_a_clip_with_a_voice_is_not_sent_and_the_reply_says_why(tmp_path):
    babble = sounds.voice(np.random.default_rng(0), 5) * np.float32(0.03)
    store, clip = ClipStore(tmp_path, 10), Excerpt.of([babble[:, None]], sounds.RATE, sounds.RATE)
    store.add("new", clip, keep_speech=False)
    store.add("old", clip, keep_speech=True)
    assert [path.stem for path in store.folder.iterdir()] == ["old"]
    for name in ("new", "old"):
        with pytest.raises(PanthootError, match="withheld for privacy"):
            store.to_send(name, keep_speech=False)
    assert store.to_send("old", keep_speech=True).read_bytes() == clip.flac()


def test_a_clip_too_dull_to_be_checked_is_not_kept(tmp_path):
    (store := ClipStore(tmp_path, 10)).add("e", Excerpt.of([FOREST[:, None]], RATE, 4000), keep_speech=False)
    assert (store.bytes, store.problem) == (0, "clips are not kept, since they cannot be checked for voices")


def test_without_its_guard_a_station_keeps_no_clip_and_listens_on(listen, tmp_path, monkeypatch):
    monkeypatch.setattr(voices, "_guard", lambda: load_model(tmp_path / "gone.onnx"))
    assert listen(GIBBON, GIBBON) == [("gibbon", False)] * 2

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.augment.scenes import SceneMaker
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.examples import Example, Recording, counts_of
from panthoot_trainer.data.levels import band_power
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.split import held_out, split_validation
from panthoot_trainer.data.store import Store
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds

FRONT = LogMelFrontEnd.for_band(100, 2500, overview_s=4)


def load(source, **settings):
    return load_dataset([Path(source)], TrainSettings(**settings))


def spans(dataset, label):
    return [(round(e.box.start_s, 2), round(e.box.end_s, 2)) for e in dataset.examples if e.label == label]


def test_unmarked_audio_is_background_only_on_request_and_never_near_an_unsure_box(tmp_path):
    sounds.annotated(tmp_path / "site/a.wav", 20, [("hoot", 2, 3), ("?", 8, 9), ("hoot?", 12, 13), ("", 16, 17)])
    sounds.write(tmp_path / "site/no-table.wav", sounds.noise(5))
    assert counts_of(load("site").examples) == {"hoot": 1}
    dataset = load("site", unmarked="background")
    assert spans(dataset, "background") == [(0, 1.75), (3.25, 7.75), (9.25, 11.75), (13.25, 15.75), (17.25, 20)]
    assert {example.recording.path.name for example in dataset.examples} == {"a.wav"}
    assert "no-table.wav" in dataset.warnings[0]


def test_a_label_map_merges_picks_and_leaves_out(tmp_path):
    labels = ["hoot", "Pant", "bird", "frog", "cicada"]
    sounds.annotated(tmp_path / "site/a.wav", 20, [(label, 3 * n, 3 * n + 1) for n, label in enumerate(labels)])
    renamed = load("site", label_map=["hoot=chimp", "pant=chimp", "bird=?", "*=background"])
    assert counts_of(renamed.examples) == {"background": 2, "chimp": 2}
    assert "'hot'" in load("site", label_map=["hot=chimp"]).warnings[0]


def test_labels_that_differ_only_in_case_are_one_class(tmp_path):
    sounds.annotated(tmp_path / "site/a.wav", 20, [("Hoot", 1, 2), ("hoot", 4, 5), ("hoot ", 8, 9)])
    assert counts_of(load("site").examples) == {"hoot": 3}


def test_overlapping_calls_do_not_teach_each_others_absence(tmp_path):
    sounds.annotated(tmp_path / "site/a.wav", 20, [("hoot", 2, 6), ("whistle", 5, 7), ("background", 0, 12)])
    dataset = load("site")
    assert spans(dataset, "background") == [(0, 1.75), (7.25, 12)]
    hoot = Store(tmp_path / "cache", FRONT).get(next(e for e in dataset.examples if e.label == "hoot"))
    np.testing.assert_equal(Targets(["background", "hoot", "whistle"]).of(hoot, np.array([0])), [[0, 1, np.nan]])


def test_recordings_are_grouped_by_date_across_recorders_and_else_by_file(tmp_path):
    for name in ("S1_20260105_060000", "S2_20260105_180000", "S1_2026-01-06_06-00-00", "one", "two"):
        sounds.write(tmp_path / "data/hoot" / f"{name}.wav", sounds.noise(1))
    recordings = [example.recording for example in load("data").examples]
    assert [Path(r.group).name for r in recordings] == ["2026-01-06", "2026-01-05", "2026-01-05", "one.wav", "two.wav"]
    assert {r.path.stem[:2] for r in held_out(recordings, ["s2"])} == {"S2"}
    assert len(held_out(recordings, ["2026-01-01:2026-01-05"])) == len(held_out(recordings, ["S1"])) == 2
    with pytest.raises(PanthootError, match="the sites S1, S2 and the dates 2026-01-05:2026-01-06"):
        held_out(recordings, ["S3"])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), min_size=20, max_size=120), st.integers(0, 9))
def test_validation_parts_no_group_and_leaves_every_class_to_train_on(rows, seed):
    rows += [(label, group) for label in "ab" for group in range(10)]
    examples = [
        Example(Recording(Path(str(n)), 1, 1, str(group)), Box(0, 1, label)) for n, (label, group) in enumerate(rows)
    ]
    training, validation = split_validation(examples, 0.2, seed)
    assert len(training) + len(validation) == len(examples)
    assert not {e.recording.group for e in training} & {e.recording.group for e in validation}
    assert counts_of(training).keys() == counts_of(examples).keys() >= counts_of(validation).keys() >= {"a", "b"}


@pytest.mark.parametrize(
    ("rate", "high_hz", "own_rate"), [(8000, 4000, 9600), (16000, 8000, 16000), (48000, 16000, 32000)]
)
def test_without_a_band_the_model_hears_all_that_the_audio_has(tmp_path, rate, high_hz, own_rate):
    sounds.write(tmp_path / "data/hoot/a.wav", sounds.noise(1), rate)
    front = choose_front_end(load("data").examples, TrainSettings())
    assert (front.high_hz, front.sample_rate) == (high_hz, own_rate)


def test_caching_a_long_recording_takes_no_more_memory_than_a_short_one(tmp_path):
    def peak(minutes):
        sounds.write(tmp_path / f"{minutes}/background/a.wav", sounds.noise(60 * minutes))
        (example,) = load(str(minutes)).examples
        tracemalloc.start()
        item = Store(tmp_path / "cache", FRONT).get(example)
        assert sum(map(len, item.chunks())) == 120 * minutes
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12) < 1.1 * peak(2)


def test_the_noise_folder_is_mixed_into_calls_and_backgrounds_alike(tmp_path):
    settings, store = (
        TrainSettings(model="cnn10", noise="noise", snr_db="0:0", speed_change=0),
        Store(tmp_path / "cache", FRONT),
    )
    items = [store.get(e) for e in load(sounds.class_folders(tmp_path / "data", ["background", "hoot"], 1)).examples]
    sounds.write(tmp_path / "noise/hum/a.wav", sounds.call("whistle", 9))
    maker = SceneMaker(
        FRONT, settings, Sampler(items), Targets(["background", "hoot"]), [store.get(load("noise").examples[0])]
    )
    for item in items:
        scenes = [maker.make(item, 2, np.random.default_rng(seed)).samples[-6400:] for seed in range(100)]
        loud = [band_power(samples, 6400, 1200, 1800) / item.power > 0.95 for samples in scenes]
        assert 0.08 < np.mean(loud) < 0.5


def test_inspect_shows_classes_and_problems(cli, tmp_path):
    data = sounds.class_folders(tmp_path / "data", ["hoot", "whistle"], 3)
    sounds.write(data / "hoot/silent.wav", np.zeros(8000))
    (data / "whistle/copy.wav").write_bytes(next((data / "hoot").glob("R*")).read_bytes())
    lines = cli("data", "inspect", data).out
    assert lines.splitlines()[1].split()[:3] == ["hoot", "4", "0.2"]
    for problem in ("no background", "only 4 examples", "are silent", "identical copy"):
        assert problem in lines


def test_inspect_ends_with_a_command_that_reads_the_data_alike(cli, tmp_path):
    sounds.annotated(tmp_path / "site/A_20260105_060000.wav", 20, [("hoot", 2, 3.5)])
    said = cli("data", "inspect", "site", "--unmarked", "background", "--label-map", "hoot=ape").err
    assert said.endswith("panthoot train site --label-map=hoot=ape --unmarked=background --out run\n")


def test_clips_are_cut_to_the_sample_and_keep_their_group(cli, refused, tmp_path):
    path = sounds.annotated(tmp_path / "site/A_20260105_060000.wav", 20, [("hoot", 2, 3.5), ("../=up", 8, 9)])
    cli("data", "clips", "site", "--out", "clips")
    first, second = load("clips/manifest.csv").examples
    assert (first.label, second.label, first.recording.group) == ("hoot", "../=up", "2026-01-05")
    assert second.recording.path.resolve().is_relative_to(tmp_path / "clips")
    assert np.array_equal(soundfile.read(first.recording.path)[0], soundfile.read(path)[0][16000:28000])
    assert "not empty" in refused("data", "clips", "site", "--out", "clips")


def test_condensing_keeps_the_calls_in_the_band_and_maps_them_back(cli, tmp_path):
    path = sounds.write(
        tmp_path / "long.wav", sounds.recording(300, [("hoot", 50, 52), ("whistle", 120, 122), ("hoot", 200, 201)])
    )
    cli("data", "condense", path, "--band", "300:800", "--out", "short")
    rows = list(csv.DictReader((tmp_path / "short/map.csv").read_text().splitlines()))
    assert [float(row["source_start_s"]) for row in rows] == pytest.approx([49, 199], abs=0.3)
    short, whole = soundfile.read("short/long.flac")[0], soundfile.read(path)[0]
    here, there = (round(float(rows[1][f"{side}_start_s"]) * 8000) for side in ("condensed", "source"))
    assert np.array_equal(short[here:], whole[there:][: len(short) - here])
    assert len(short) < 9 * 8000


def test_synthesizing_mixes_at_the_stated_ratios_and_treats_backgrounds_alike(cli, tmp_path):
    sounds.write(tmp_path / "calls/hoot/a.wav", sounds.call("hoot", 2))
    sounds.write(tmp_path / "forest/b.wav", sounds.call("whistle", 9))
    cli("data", "synthesize", "calls", "--backgrounds", "forest", "--snr-db", "-6:12", "--copies", 3, "--out", "mixed")
    examples = load("mixed/manifest.csv").examples
    assert counts_of(examples) == {"background": 3, "hoot": 3}
    assert len({example.recording.group for example in examples}) == 1
    for place, path in enumerate(example.recording.path for example in examples if example.label == "hoot"):
        samples = soundfile.read(path)[0]
        snr_db = 10 * np.log10(band_power(samples, 8000, 100, 900) / band_power(samples, 8000, 900, 3000))
        assert snr_db == pytest.approx(float(path.stem.partition("snr")[2]), abs=0.2)
        assert -6 + 6 * place <= snr_db <= 6 * place


def test_notes_and_logs_beside_class_folders_change_nothing(tmp_path):
    data = sounds.class_folders(tmp_path / "data", ["background", "hoot"], 2)
    for name, content in {
        "README.txt": b"Gain\n1\t2\tlow\nsee the log\t3",
        "log.csv": b"1,2,3\n",
        "CONFIG.TXT": bytes(9),
    }.items():
        (data / name).write_bytes(content)
    dataset = load(data)
    assert (counts_of(dataset.examples), dataset.unreadable) == ({"background": 2, "hoot": 2}, [])

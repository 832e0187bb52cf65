"""Whatever lies in a folder of training data is read rightly, or named."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from panthoot_edge.common.errors import PanthootError
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.split import held_out
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds
from tests.support.processes import linux_only
from tests.support.recorders import SERIAL, comment, recorded

BIRDNET = (
    "Start (s),End (s),Scientific name,Common name,Confidence,File\n1.0,4.0,Serra serra,saw,0.9,D:\\x\\ridge\\a.wav\n"
)
RAVEN = (
    "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tCommon Name\tSpecies Code\tConfidence\n"
)
TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n10\n<exists>\n{}\n'
TIER = '"IntervalTier"\n"{}"\n0\n10\n3\n0\n1\n""\n1\n4\n"{}"\n4\n10\n" "\n'
LONG_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 10
tiers? <exists>
size = 1
item []:
    item [1]:
        class = "IntervalTier"
        name = "calls"
        xmin = 0
        xmax = 10
        intervals: size = 3
        intervals [1]:
            xmin = 0
            xmax = 5e-05
            text = ""
        intervals [2]:
            xmin = 5e-05
            xmax = 1
            text = "
"
        intervals [3]:
            xmin = 1
            xmax = 4
            text = "saw"
"""
LAYER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE sonic-visualiser>\n<sv><data>'
    '<model id="2" sampleRate="44100" dataset="1"/><dataset id="1"><point frame="44100" duration="132300" {} '
    'label="saw"/></dataset></data></sv>'
)


def load(source="data", **settings):
    return load_dataset([Path(source)], TrainSettings(**settings))


def boxes(dataset):
    return [(e.label, e.box.start_s, e.box.end_s, e.box.low_hz, e.box.high_hz) for e in dataset.examples]


def beside(name, text, encoding="utf-8"):
    sounds.write(Path("data/ridge/a.wav"), sounds.noise(10))
    (path := Path("data/ridge", name)).write_text(text, encoding)
    return path


@pytest.mark.parametrize(
    ("columns", "saw", "quiet"),
    [
        *((names, "1,4", "5,9") for names in ("start_time,end_time", "start,end", "onset,offset", "Start (s),End (s)")),
        *((names, "1,4", "5,9") for names in ("begin_time,end_time", "StartSec,StopSec", "t0,t1", "from,to")),
        *((names, "1,3", "5,4") for names in ("start,duration", "offset,duration", "onset_s,length_s")),
        ("start_ms,end_ms", "1000,4000", "5000,9000"),
        ("start_s,end_s,duration,start,#peak time", "1,4,3,2026-03-14T06:15:01Z,2", "5,9,4,2026-03-14T06:15:05Z,6"),
    ],
)
def test_a_manifests_times_are_found_under_their_usual_names(columns, saw, quiet):
    path = beside("list.csv", f"file,{columns},label\na.wav,{saw},saw\na.wav,{quiet},background\n")
    expected = [("saw", 1, 4, None, None), ("background", 5, 9, None, None)]
    assert boxes(load(path, unmarked="background")) == boxes(load(path.parent)) == expected


@pytest.mark.parametrize(
    ("name", "text", "band"),
    [
        ("a.csv", "start,duration,label\n1,3,saw\n", None),
        ("a.csv", "start_s,end_s,low_hz,high_hz,label\n1,4,650,1500,saw\n", (650, 1500)),
        ("a.txt", "Species;Max freq (kHz);Min freq (kHz);End;Start\nsaw;1,5;0,65;4;1\n", (650, 1500)),
        ("a.csv", "TIME,VALUE,DURATION,LABEL\n1,7,3,saw\n", None),
        ("a.csv", "start_s,end_s,label,verdict\n1,4,dog,saw\n5,6,dog,\n", None),
        ("a.BirdNET.results.csv", BIRDNET, None),
        ("../BirdNET_CombinedTable.csv", BIRDNET, None),
        ("a.BirdNET.results.txt", "1.0\t4.0\tSerra serra, saw\t0.9\n", None),
        (
            "a.BirdNET.selection.table.txt",
            f"{RAVEN}1\t1\t4\t0\t15000\tsaw\ts1\t0.9\n2\t6\t9\t0\t15000\tnocall\tn\t1\n",
            None,
        ),
        ("k.csv", "INDIR,FOLDER,IN FILE,OFFSET,DURATION,common_name,confidence\nD:,ridge,a.wav,1,3,saw,0.9\n", None),
        ("a.ann", "1.0\t4.0\tsaw\n", None),
        ("../meta.txt", "audio/ridge/a.wav\tstreet\t1.0\t4.0\tsaw\tmixture\ta\n", None),
        ("../strong.tsv", "filename\tonset\toffset\tevent_label\na.wav\t1\t4\tsaw\n", None),
        ("a.csv", "Audiofilename,Starttime,Endtime,saw,dog\na.wav,1,4,POS,NEG\na.wav,6,7,UNK,NEG\n", None),
        ("a.TextGrid", TEXTGRID.format(2) + TIER.format("calls", "saw") + TIER.format("notes", ""), None),
        ("a.TextGrid", LONG_TEXTGRID, None),
        ("a.svl", LAYER.format('value="650" extent="850"'), (650, 1500)),
        ("a.wav.svl", LAYER.format('value="3"'), None),
    ],
    ids=lambda value: str(value)[:24],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_kind_of_table_gives_its_box_and_its_folder_is_no_class(name, text, band, encoding):
    beside(name, text, encoding)
    dataset = load()
    assert (boxes(dataset), dataset.warnings) == ([("saw", 1, 4, *(band or (None, None)))], [])


def test_the_label_can_be_chosen_among_columns_and_tiers():
    table = beside("a.csv", BIRDNET)
    assert load(label_column="Scientific name").examples[0].label == "Serra serra"
    assert load(table, label_column="Scientific name").examples[0].label == "Serra serra"
    table.unlink()
    beside("a.TextGrid", TEXTGRID.format(2) + TIER.format("calls", "saw") + TIER.format("quality", "good"))
    with pytest.raises(PanthootError, match="the tiers 'calls' and 'quality'"):
        load()
    assert [[e.label for e in load(label_column=tier).examples] for tier in ("Calls", "*")] == [
        ["saw"],
        ["saw", "good"],
    ]


def test_a_label_track_may_hold_the_word_start():
    beside("a.txt", "1\t4\tstart\n5\t6\tlabel\n")
    assert [example.label for example in load().examples] == ["start", "label"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        *(
            ("list.csv", f"file,{column},label\na.wav,{cell},saw\n", f"the column '{column}' looks like a time")
            for column, cell in {
                **dict.fromkeys(("start_sample", "start", "time", "offset", "duration", "peakTime", "pos_s"), 1),
                **{"timestamp": "2026-03-14 06:15:01", "début": "0:01"},
            }.items()
        ),
        ("list.csv", "file,start,end,label\na.wav,0:01,0:04,saw\n", "'start' looks like a time"),
        ("list.csv", "file,start,end,clip_offset,label\na.wav,1,4,60,saw\n", "'clip_offset' looks like a time"),
        (
            "list.csv",
            "file,start,end,duration,label\na.wav,1,4,10,saw\n",
            "'duration' is not the time from start to end",
        ),
        ("list.csv", "file,start,end,label\na.wav,1,,saw\n", "line 2: no end"),
        ("a.csv", "von,bis,art\n1,4,saw\n", "the columns 'von', 'bis', 'art' are not known"),
        ("a.csv", "1,4,650,1500,saw\n", "without a header"),
        ("a.csv", "start,end,label\n1000,4000,saw\n", "give times in seconds"),
        ("a.csv", "", "a.csv is empty"),
        ("a.TextGrid", TEXTGRID.format(1), "not a whole TextGrid"),
        ("a.svl", LAYER[:-9], "not a whole Sonic Visualiser layer"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_table_that_would_be_misread_stops_the_run_with_its_cause(refused, name, text, message):
    assert message in refused("data", "inspect", beside(name, text).parent)


@pytest.mark.parametrize("name", ["a.eaf", "a.sv", "a.json", "a.xlsx", "all.aup3"])
def test_annotations_that_are_not_read_are_named_and_sites_do_not_become_classes(cli, refused, name):
    beside(name, "<")
    assert f"{name} is not read" in refused("data", "inspect", "data")
    assert f"not used: data/ridge/{name}" in cli("data", "clips", "data", "--folders-are-classes", "--out", "out").err


def test_a_models_results_do_not_pass_for_a_persons_labels():
    beside("a.txt", "5\t6\tdog\n")
    beside("a.BirdNET.results.csv", BIRDNET)
    beside("found.csv", "file,label,start_s,end_s,alert_s,score\na.wav,saw,1,4,2,0.9\n")
    dataset = load()
    assert [example.label for example in dataset.examples] == ["dog"]
    assert ["found.csv" in dataset.warnings[0], "BirdNET's guesses" in dataset.warnings[1]] == [True, True]


def test_a_manifest_in_a_folder_is_used_unless_it_only_repeats_the_folders():
    beside("../list.csv", "file,site,label\nridge/a.wav,ridge,saw\n")
    assert [example.label for example in load().examples] == ["saw"]
    beside("../list.csv", "file,label\nridge/a.wav,ridge\n")
    assert "list.csv is a manifest" in load().warnings[0]


@pytest.mark.parametrize(
    "names",
    [
        ("S10/S10_20260314_061500", "S11/S11_20260314_061500"),
        ("ridge/RIDGE_20260314_061500", "background/S11_20260314_061500"),
        ("S4A01_ridge/Data/S4A01_20260314_061500",),
        ("AM01/20260314_061500", "AM02/20260314_061500"),
        ("Site 3/a",),
        ("2026-03-14/a",),
        ("ridge/A_20260314_061500", "river/B_20260314_061500"),
    ],
)
def test_folders_like_recorders_become_classes_only_when_the_user_says_so(refused, names):
    for name in names:
        recorded(Path(f"data/{name}.wav"))
    assert "--folders-are-classes" in refused("train", "data", "--out", "run")
    assert {example.label for example in load(folders_are_classes=True).examples} == {n.split("/")[0] for n in names}


def test_so_does_one_named_like_a_serial_number_but_files_may_be_named_after_their_class():
    recorded(Path(f"card/moth_{SERIAL}/a.wav"), comment("", SERIAL))
    with pytest.raises(PanthootError, match="named like the recorder"):
        load("card")
    for label in ("gibbon", "background"):
        recorded(Path(f"data/{label}/{label}_20260314_061500.wav"))
    assert len(load().examples) == 2


def test_birdnets_training_folders():
    for number, folder in enumerate(("saw", "dog", "Noise", "other", "silence", "-saw", "saw,dog", "Gibbon, female")):
        recorded(Path(f"data/{folder}/{number}.wav"))
    read = {(int(e.recording.path.stem), e.label, *sorted(e.also)) for e in load().examples}
    assert read == {
        *((0, "saw"), (1, "dog"), (2, "background"), (3, "background"), (4, "background")),
        *((5, "background", "Gibbon, female", "dog"), (6, "saw", "dog"), (6, "dog", "saw"), (7, "Gibbon, female")),
    }
    assert "other" in {example.label for example in load(label_map=["other=other"]).examples}


@pytest.mark.parametrize(
    ("row", "fault", "kept"),
    [
        ("6,7,90000,99000", "above the recording's Nyquist frequency of 4000 Hz, and is not learnt", []),
        ("6,7,3000,9000", "reaches 9000 Hz", [(6, 7)]),
        ("6,6,3000,3900", "point with no length", [(6, 6)]),
        ("9,14,3000,3900", "past the recording's end", [(9, 10)]),
        ("12,14,3000,3900", "starts past the recording's end", []),
        ("6,7,3900,3000", "cannot lie from 3900 to 3000 Hz", [(6, 7)]),
        ("6,7,0.65,1.5", "cannot lie from 0.65 to 1.5 Hz", [(6, 7)]),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "list.csv"])
def test_a_box_that_cannot_be_right_is_named_and_never_chooses_the_band(name, row, fault, kept):
    path = beside(name, f"file,start_s,end_s,low_hz,high_hz,label\na.wav,1,4,650,1500,saw\na.wav,{row},saw\n")
    dataset = load(path.parent)
    (warning,) = dataset.warnings
    assert f"{name} line 3" in warning
    assert fault in warning
    assert [box[1:3] for box in boxes(dataset)] == [(1, 4), *kept]
    front = choose_front_end(dataset.examples, TrainSettings())
    assert (front.low_hz, front.high_hz) == (550, 1650)


def held(first, second, *choices, **settings):
    sounds.write(Path("data/ridge/b.wav"), sounds.noise(1))
    path = beside("list.csv", f'file,label,group\na.wav,saw,"{first}"\nb.wav,saw,"{second}"\n')
    recordings = [example.recording for example in load(path, hold_out=choices, **settings).examples]
    return [recording.path.name for recording in held_out(recordings, choices)]


@pytest.mark.parametrize("choice", ["2026-03-14:2026-03-14", ":2026-03-14", "14/03/2026"])
@pytest.mark.parametrize("groups", [("14/03/2026", "01/04/2026"), ("3/14/26", "4/1/26"), ("14-Mar-26", "2026-04-01")])
def test_a_groups_date_can_be_held_out_however_it_is_spelt(groups, choice):
    assert held(*groups, choice) == ["a.wav"]


def test_dates_that_could_be_two_are_held_out_only_with_their_order():
    with pytest.raises(PanthootError, match="--date-order"):
        held("03/04/2026", "04/03/2026", "2026-04-03")
    assert held("03/04/2026", "04/03/2026", "2026-04-03", date_order="dmy") == ["a.wav"]


def test_a_site_is_held_out_however_deep_its_recordings_lie():
    for site in ("ridge", "river"):
        sounds.annotated(Path(f"data/{site}/20260314_SURVEY/a.wav"), 3, [("hoot", 1, 2)])
    (recording,) = held_out([example.recording for example in load().examples], ["river"])
    assert recording.path.parts[1] == "river"


@linux_only
def test_clips_are_cut_under_an_ascii_locale_and_from_a_name_that_is_not_utf8():
    beside("a.txt", "1\t4\tChimpanzé шимпанзе\n")
    for suffix in ("wav", "txt"):
        Path(os.fsdecode(b"data/ridge/for\xeat." + suffix.encode())).write_bytes(
            Path(f"data/ridge/a.{suffix}").read_bytes()
        )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-m", "panthoot_edge", "data", "clips", "data", "--out", "out"], env=ascii_only, check=True
    )
    assert [example.label for example in load("out/manifest.csv").examples] == ["Chimpanzé шимпанзе"] * 2

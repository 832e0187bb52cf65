from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.formats import read_selections
from panthoot_edge.tables.table import Numbers, Row
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds

HEADER = ["Selection", "View", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)", "Species"]
ROWS = [
    ["1", "Spectrogram 1", "1.125", "2.500", "400.5", "1600", "Chimpanzé"],
    ["2", "Spectrogram 1", "3", "4.250", "0", "900", "hoot"],
]
BOXES = [Box(1.125, 2.5, "Chimpanzé", 400.5, 1600), Box(3, 4.25, "hoot", 0, 900)]


def saved(rows, delimiter="\t", newline="\n", encoding="utf-8", name="a.Table.1.selections.txt"):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(newline.join(delimiter.join(row) for row in rows).encode(encoding))
    return path


def boxes(rows, **options):
    return [selection.box for selection in read_selections(saved(rows, **options))]


styles = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from("\t;"),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    }
)


@given(
    styles,
    st.sampled_from(".,"),
    st.sampled_from([str, str.upper, str.lower]),
    st.permutations(range(7)),
    st.booleans(),
)
def test_a_raven_table_as_anyone_saves_it_gives_the_same_boxes(style, mark, case, order, untidy):
    rows = [[case(HEADER[i]) for i in order], *([row[i].replace(".", mark) for i in order] for row in ROWS)]
    if untidy:
        rows = [
            ["Dawn survey, site 3"],
            [],
            rows[0],
            [f'"{cell}"' for cell in rows[1]],
            [""] * 7,
            [f" {c} " for c in rows[2]],
            [],
        ]
    assert boxes(rows, **style) == BOXES


@given(styles, st.sampled_from(".,"))
def test_so_does_an_audacity_track(style, mark):
    rows = [line for row in ROWS for line in ([*row[2:4], row[6]], ["\\", *row[4:6]])]
    assert boxes([[cell.replace(".", mark) for cell in row] for row in rows], **style) == BOXES


@given(styles, st.sampled_from([str, str.title]), st.sampled_from("/\\"))
def test_so_does_a_manifest(style, case, slash):
    path = sounds.write(Path("clips/forêt.wav"), sounds.noise(1))
    rows = [["Our clips"], [case("label"), case("file")], ["Chimpanzé", f"clips{slash}forêt.wav"], ["", ""]]
    (example,) = load_dataset([saved(rows, name="clips.csv", **style)], TrainSettings()).examples
    assert (example.label, example.recording.path) == ("Chimpanzé", path)


@pytest.mark.parametrize("label", ["挂苛患江", "шимпанзе", "🦍", "Ã©", "007", "NA"])
def test_a_label_in_any_script_is_unchanged(label):
    assert boxes([["1", "2", label]])[0].label == label


@pytest.mark.parametrize("column", ["Annotation", "Species", "Class", "Call type"])
def test_the_label_is_found_under_its_usual_names_and_each_view_counts_once(column):
    waveforms = [[row[0], "Waveform 1", *row[2:]] for row in ROWS]
    assert boxes([[*HEADER[:-1], column], waveforms[0], *ROWS, waveforms[1]]) == BOXES


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[*HEADER, "Call type"], [*ROWS[0], "pant"]], "both 'Species' and 'Call type' could hold the label"),
        ([HEADER[:-1], ROWS[0][:-1]], "--label-column"),
        ([HEADER, ROWS[0], [*ROWS[1][:2], "3,5", *ROWS[1][3:]]], "use one style"),
        ([HEADER, [*ROWS[0][:2], "n/a", *ROWS[0][3:]]], "line 2: expected a number"),
        ([HEADER, [*ROWS[0][:2], "9", *ROWS[0][3:]]], "cannot run from 9 s to 2.5 s"),
        ([HEADER, [*ROWS[0][:-1], '"open'], ROWS[1], ROWS[1]], "line 2: a quote"),
        ([["1.5", "n/a", "a"], ["2", "3", "b"]], "line 1: expected a number"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(rows, message):
    with pytest.raises(PanthootError, match=message):
        boxes(rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "5"], [1234e-3, 5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1 234,5", "\u22121"], [1234.5, -1]),
    ],
)
def test_a_number_is_read_like_the_others_in_its_table(cells, values):
    assert [Numbers(cells).read(Row(Path(), 1, {"x": cell}), "x") for cell in cells] == values


def series(times_s, **columns):
    """A table over the first and the last of three recordings of ten seconds."""
    for name in "abc":
        sounds.write(Path(f"site/{name}.flac"), sounds.noise(10))
    rows = [
        [f"D:\\Field\\{name}.WAV", str(time_s), str(time_s + 1), "hoot"]
        for name, time_s in zip("ac", times_s, strict=True)
    ]
    more = list(zip(*columns.values(), strict=True)) or [(), ()]
    saved(
        [["Begin Path", *HEADER[2:4], "Class", *columns], *([*row, *own] for row, own in zip(rows, more, strict=True))],
        name="site/all.txt",
    )
    return {path.stem: [box.start_s for box in own] for path, own in find_annotations(Path("site")).boxes.items()}


@pytest.mark.parametrize("last_s", [4, 14, 24])
def test_times_that_run_on_across_files_are_placed_in_their_own(last_s):
    assert series([2, last_s]) == {"a": [2], "c": [4]}


def test_a_file_offset_settles_it_and_without_one_a_misfit_is_refused():
    assert series([2, 604], **{"File Offset (s)": ["2", "4"]}) == {"a": [2], "c": [4]}
    with pytest.raises(PanthootError, match="File Offset"):
        series([2, 604])


def test_a_header_alone_is_a_recording_without_calls_and_files_of_one_name_keep_their_tables():
    for site, rows in (("east", [HEADER]), ("west", [HEADER, *ROWS])):
        sounds.write(Path(site, "20260105_060000.wav"), sounds.noise(5))
        saved(rows, name=f"{site}/20260105_060000.Table.1.selections.txt")
    assert list(find_annotations(Path()).boxes.values()) == [[], BOXES]


def test_a_table_past_the_limit_is_refused_without_being_read_whole():
    with (path := Path("huge.csv")).open("wb") as file:
        file.truncate(2**34)
    with pytest.raises(PanthootError, match="larger than the 64 MB"):
        load_dataset([path], TrainSettings())


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*HEADER[2:], *'\t\t\t\n\n;,"\\.-', "1", "2.5", "1e9", "file", "label", "Begin File", "é", "\r"]
        ),
        max_size=30,
    )
)
def test_any_text_gives_sound_boxes_or_a_clear_error(parts):
    sounds.write(Path("a.wav"), sounds.noise(3))
    with suppress(PanthootError):
        examples = load_dataset([saved([parts], delimiter="")], TrainSettings()).examples
        assert all(0 <= example.box.start_s <= example.box.end_s <= 3 for example in examples)


REAL = {
    "crowsetta/405*": (61, 28.345, "E"),
    "crowsetta/Recording*": (6, 295.530, "EATO"),
    "crowsetta/cold*": (160, 59.834, "1"),
    "crowsetta/spinetail*": (18, 19.073, "SP"),
    "danum/*0424*": (5, 3405.128, "short.argus"),
    "danum/*0425*": (24, 6927.161, "Noise"),
    "danum/*0624*": (11, 4533.528, "Noise"),
    "danum/*0702*": (9, 7089.068, "female.gibbon"),
    "opensoundscape/MSD*": (10, 15.875, ""),
    "opensoundscape/raven*": (1, 1.898, "CSWA"),
    "primatecomms/*": (21, 1789.759, "target"),
    "rraven/LBH 3*": (3, 0.123, ""),
    "rraven/LBH m*": (11, 0.145, ""),
    "rraven/Phaethornis 1*": (3, 0.343, ""),
    "rraven/Phaethornis m*": (11, 0.145, ""),
    "sun2022/*": (35, 741.102, "109"),
    "utrecht/*jungle*": (6, 148.810, "Background"),
    "utrecht/*chimp*": (8, 23.581, "Chimpanzee"),
}


def test_every_real_table_is_read(data):
    """By its number of selections, and the start and label of its last."""
    for pattern, (count, start_s, label) in REAL.items():
        found = read_selections(next((data / "tables").glob(pattern)), need_labels="rraven" not in pattern)
        assert (len(found), found[-1].box.start_s, found[-1].box.label) == (
            count,
            pytest.approx(start_s, abs=1e-3),
            label,
        )
    assert read_selections(next(data.glob("tables/*/Empty*"))) == []
    assert len(list(data.glob("tables/*/*"))) == len(REAL) + 1

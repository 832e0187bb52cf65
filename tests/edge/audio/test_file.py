import struct
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge import PanthootError, scan
from panthoot_edge.audio import metadata
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from tests.support import sounds
from tests.support.processes import program
from tests.support.stations import GIBBON, RATE

SAMPLES = (sounds.noise(2) * 32768).astype("<i2")
AUDIOMOTH = "Recorded at 19:31:30 03/09/2024 (UTC+5:30) by AudioMoth 24E144055E080032 at medium gain"


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + b"\0" * (len(content) % 2)


def wav(path, data, *, size=None, before=b"", after=b"", rate=sounds.RATE):
    body = (
        chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
        + before
        + chunk(b"data", data, size)
        + after
    )
    path.write_bytes(chunk(b"RIFF", b"WAVE" + body, 36 + size if size is not None and size < 2**31 else None))
    return path


def comment(text):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode() + b"\0"))


def read(path, *span):
    with AudioFile(path) as audio:
        return audio.read(*span)[:, 0], audio.duration_s


@pytest.mark.parametrize("size", [0, 1000, 2**32 - 1])
def test_a_wav_whose_header_was_never_finished_is_read_whole(tmp_path, size):
    samples, seconds = read(wav(tmp_path / "cut.wav", SAMPLES.tobytes(), size=size))
    assert (seconds, np.array_equal(samples * 32768, SAMPLES)) == (2, True)


def test_what_follows_the_samples_is_not_taken_for_more_of_them(tmp_path):
    path = wav(
        tmp_path / "a.wav", SAMPLES.tobytes(), after=chunk(b"guan", b"Note: odd" * 99) + chunk(b"wamd", bytes(400))
    )
    assert read(path)[1] == 2


def triggered(path, stretches, rate):
    """An AudioMoth file that holds each stretch after leaving out so many blocks."""
    data = b""
    for blocks, samples in stretches:
        marker = np.array([1 if blocks >> bit & 1 else -1 for bit in range(32)], "<i2").tobytes().ljust(512, b"\0")
        data += marker + samples.tobytes()[: len(samples) // 256 * 512]
    return wav(path, data, before=chunk(b"JUNK", bytes(460)), rate=rate)


def test_a_triggered_audiomoth_file_gets_its_true_times(tmp_path):
    path = triggered(tmp_path / "20240903_193130T.WAV", [(125, SAMPLES[:512]), (1000, SAMPLES[512:1024])], 8000)
    samples, seconds = read(path)
    assert seconds == (125 + 2 + 1000 + 2) * 256 / 8000
    assert np.array_equal(samples * 32768, np.r_[np.zeros(32000), SAMPLES[:512], np.zeros(256000), SAMPLES[512:1024]])
    assert np.array_equal(read(path, 4, 4.064)[0] * 32768, SAMPLES[:512])


def test_a_call_ten_hours_into_a_file_has_its_exact_time(tmp_path, starter):
    call = (GIBBON[::2] * 32768).astype("<i2")
    early, late = (
        scan(starter, triggered(tmp_path / f"{s}T.WAV", [(s * 8000 // 256, call)], 8000)) for s in (32, 36000)
    )
    assert [event.start_s - 36000 for event in late] == [event.start_s - 32 for event in early] != []


@pytest.mark.parametrize(
    ("name", "before", "zone", "expected"),
    [
        ("a.wav", comment(AUDIOMOTH), None, "2024-09-03T14:01:30Z"),
        ("20200101_000000.wav", comment(AUDIOMOTH), "UTC", "2024-09-03T14:01:30Z"),
        (
            "a.wav",
            chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: 2025-05-03T03:13:00.5-04:00\n"),
            None,
            "2025-05-03T07:13:00.5Z",
        ),
        ("a.wav", chunk(b"guan", b"Timestamp: 2025-05-03T03:13:00\n"), None, None),
        ("a.wav", chunk(b"guan", b"Timestamp: 2025-05-03T03:13:00\n"), "Asia/Kuching", "2025-05-02T19:13:00Z"),
        ("S10_20180620_080003.wav", b"", None, None),
        ("S10_20180620_080003.wav", b"", "Asia/Kuching", "2018-06-20T00:00:03Z"),
        ("2018-06-20T08-00-03Z.wav", b"", None, "2018-06-20T08:00:03Z"),
        ("S10_20181320_080003.wav", b"", "UTC", None),
    ],
)
def test_the_start_comes_from_metadata_or_the_name_and_a_zone_is_never_guessed(tmp_path, name, before, zone, expected):
    with AudioFile(wav(tmp_path / name, SAMPLES.tobytes(), before=before)) as audio:
        assert audio.start_time(zone and ZoneInfo(zone)) == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize(
    ("name", "start", "seconds"),
    [
        ("242A2604603691DD_20250503_031300.WAV", "2025-05-03 03:13:00Z", 30),
        ("20240903_193130T.WAV", "2024-09-03 18:31:30Z", 10),
        ("metadata.wav", "2020-04-04 10:25:00Z", 14.97),
        ("audiomoth_gps.wav", "2024-05-28 10:00:00Z", 2),
        ("ASO3150 KT single ph_01.WAV", None, 8.66),
        ("20180530_213516-EPTSER-LR_0_0.5.wav", None, 0.5),
    ],
)
def test_real_recorders_files(data, name, start, seconds):
    with AudioFile(data / "recorder-files" / name) as audio:
        assert audio.start_time() == (start and datetime.fromisoformat(start))
        assert audio.duration_s == len(audio.read()) / audio.rate == pytest.approx(seconds, abs=0.005)


@pytest.mark.parametrize(
    ("options", "joined"),
    [("-q:a 4 -write_xing 0 -f mp3", 1), ("-q:a 4 -f mp3", 2), ("-f ogg", 2), ("-f flac", 1), ("-f wav", 1)],
)
def test_a_file_whose_frame_count_is_wrong_is_read_until_it_ends(tmp_path, options, joined):
    source = sounds.write(tmp_path / "a.wav", np.r_[sounds.noise(2, rate=44100, level=0.2), np.zeros(6 * 44100)], 44100)
    target = tmp_path / "part" if joined > 1 else "-"
    piped = subprocess.run(
        [program("ffmpeg"), "-i", source, *options.split(), target], capture_output=True, check=True
    ).stdout
    (path := tmp_path / f"b.{options.split()[-1]}").write_bytes((piped or target.read_bytes()) * joined)
    samples, seconds = read(path)
    assert seconds == len(samples) / 44100 == pytest.approx(8 * joined, abs=0.06)
    assert read(path, seconds - 7.5, seconds - 6.5)[0].std() > 0.1


def test_a_cut_file_gives_the_events_before_the_cut_and_its_cause(cli, scene, tmp_path):
    soundfile.write(path := tmp_path / "cut.flac", soundfile.read(scene)[0], RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 55 // 100])
    result = cli("scan", "starter", path, status=1)
    assert "gibbon" in result.out
    assert "cut.flac: damaged or cut short after 32.0 s" in result.err


def test_a_card_from_a_mac_just_works(tmp_path):
    for name in ("b/B.WAV", "a.flac", "b/._B.WAV", ".DS_Store", ".Trashes/1/old.wav", "__MACOSX/a.wav", "CONFIG.TXT"):
        (tmp_path / "card" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "card" / name).touch()
    (tmp_path / "card/b/loop").symlink_to("..")
    assert [path.name for path in find_audio([tmp_path / "card"])] == ["a.flac", "B.WAV"]


@settings(max_examples=150)
@given(
    st.sampled_from(["T.WAV", "flac", "ogg", "mp3"]),
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 255)), max_size=3),
    st.integers(0, 9000),
)
def test_any_damage_gives_samples_or_a_clear_error(tmp_path, suffix, changes, length):
    if not (path := tmp_path / f"whole.{suffix}").exists():
        soundfile.write(path, SAMPLES[:4000], 8000)
    content = bytearray(path.read_bytes())
    for place, value in changes:
        content[place] = value
    (path := tmp_path / f"damaged.{suffix}").write_bytes(content[:length])
    with suppress(PanthootError), AudioFile(path) as audio:
        assert len(audio.read()) > 0 <= audio.duration_s


@given(
    st.lists(
        st.sampled_from(
            [*"0129_-:/TZ+ ()", "2027", "0102", "Timestamp: ", "Recorded at ", "UTC", "0001-01-01T00:00+09:00"]
        )
    )
)
def test_any_name_or_note_gives_a_time_in_utc_or_none(parts):
    text = "".join(parts)
    found = metadata.start_time(guano=text, comment=text, name=text, zone=ZoneInfo("Asia/Kuching"))
    assert found is None or (found.tzinfo == UTC and 1970 <= found.year < 3000)

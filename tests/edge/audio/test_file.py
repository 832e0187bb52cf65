import re
import shutil
import subprocess
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge import PanthootError, scan
from panthoot_edge.audio import sndfile
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from tests.support import sounds
from tests.support.processes import program, unix_only
from tests.support.recorders import chunk, triggered, wav
from tests.support.stations import APES, GIBBON, RATE

SAMPLES = (sounds.noise(2) * 32768).astype("<i2")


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


def test_a_triggered_audiomoth_file_gets_its_true_times(tmp_path):
    path = triggered(tmp_path / "20240903_193130T.WAV", [(125, SAMPLES[:512]), (1000, SAMPLES[512:1024])], 8000)
    samples, seconds = read(path)
    assert seconds == (125 + 2 + 1000 + 2) * 256 / 8000
    assert np.array_equal(samples * 32768, np.r_[np.zeros(32000), SAMPLES[:512], np.zeros(256000), SAMPLES[512:1024]])
    assert np.array_equal(read(path, 4, 4.064)[0] * 32768, SAMPLES[:512])


def test_a_call_ten_hours_into_a_file_has_its_exact_time(tmp_path, apes):
    call = (GIBBON[::2] * 32768).astype("<i2")
    early, late = (scan(apes, triggered(tmp_path / f"{s}T.WAV", [(s * 8000 // 256, call)], 8000)) for s in (32, 36000))
    assert [event.start_s - 36000 for event in late] == [event.start_s - 32 for event in early] != []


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
    result = cli("scan", APES, path, status=1)
    assert "gibbon" in result.out
    assert "cut.flac: damaged or cut short after 32.0 s" in result.err


@unix_only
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
        assert len(audio.read()) / audio.rate == audio.duration_s


@pytest.mark.parametrize("factor", [0, 0.3, 2, 1000])
def test_a_flac_header_that_is_wrong_changes_nothing(cli, tmp_path, factor):
    path = sounds.write(tmp_path / "data/hoot/a.flac", SAMPLES)
    content = bytearray(path.read_bytes())
    content[22:26] = round(len(SAMPLES) * factor).to_bytes(4)
    path.write_bytes(content)
    samples, seconds = read(path)
    assert (seconds, np.array_equal(samples * 32768, SAMPLES)) == (2, True)
    assert np.array_equal(read(path, 1, 1.5)[0] * 32768, SAMPLES[8000:12000])
    assert " 2.00 s " in cli("data", "inspect", "data").out


def encoded(source, name, *options):
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", source, *options, name], check=True)
    return Path(name)


@pytest.mark.parametrize("suffix", ["m4a", "aac", "wma", "wv", "webm"])
def test_what_a_phone_records_is_read_and_any_part_of_it_is_in_its_place(tmp_path, suffix):
    source = sounds.write(tmp_path / "a.wav", sounds.recording(40, [("hoot", 35, 37)], rate=48000), 48000)
    with AudioFile(encoded(source, f"a.{suffix}").rename(f"-a:b.{suffix}")) as audio:
        late, whole = audio.read(35.2, 36.2), audio.read()
        assert audio.duration_s == len(whole) / audio.rate == pytest.approx(40, abs=0.1)
    assert np.corrcoef(late[:, 0], whole[round(35.2 * 48000) :][:48000, 0])[0, 1] > 0.95


@pytest.fixture
def phone(tmp_path, scene):
    (folder := tmp_path / "phone").mkdir()
    mp3 = encoded(scene, "whole.mp3", "-t", "15").read_bytes()
    (folder / "mid-frame.mp3").write_bytes(mp3[1001:])
    (folder / "zeros.mp3").write_bytes(bytes(600) + mp3)
    shutil.copy(encoded(scene, folder / "voice.m4a", "-t", "15"), folder / "m4a.mp3")
    return folder


def test_files_that_players_play_are_scanned_without_a_decoders_complaints(cli, phone):
    result = cli("scan", APES, phone)
    assert all(re.search(f"chimpanzee .*{path.name}", result.out) for path in phone.iterdir())
    assert len(result.err.splitlines()) == 3  # the files without a time, the count of events, and what to do next


def test_without_ffmpeg_each_file_that_needs_it_is_named(cli, phone, monkeypatch):
    monkeypatch.setenv("PATH", "")
    lines = cli("scan", APES, phone, status=1).err.splitlines()
    assert all(
        str(path) in line and "without ffmpeg; install it" in line
        for path, line in zip(sorted(phone.iterdir()), lines, strict=True)
    )


def test_audio_that_ffmpeg_passes_over_is_not_lost_in_silence(phone):
    content = bytearray((phone / "voice.m4a").read_bytes())
    content[20000:25000] = bytes(5000)
    (phone / "voice.m4a").write_bytes(content)
    with pytest.raises(PanthootError, match="later times are early"):
        read(phone / "voice.m4a")


def test_a_playlist_does_not_lead_to_other_files(phone):
    (path := phone / "list.m4a").write_text("ffconcat version 1.0\nfile voice.m4a\n")
    with pytest.raises(PanthootError, match="cannot be read as sound"):
        read(path)


def test_sound_under_another_name_is_named(cli, scene, tmp_path):
    (folder := tmp_path / "card").mkdir()
    for name in ("a.wav", "b.wav.bak", "REC0001"):
        shutil.copy(scene, folder / name)
    (folder / "LOG.BIN").write_bytes(bytes(99))
    (line,) = [line for line in cli("scan", APES, "card").err.splitlines() if "passed over" in line]
    assert line.endswith("card/REC0001, card/b.wav.bak")


@unix_only
def test_on_windows_a_name_in_any_script_reaches_the_call_that_takes_wide_letters(monkeypatch, tmp_path):
    soundfile.write(path := tmp_path / "Chimpanzé 猿.wav", np.ones(800) / 2, 8000)
    opened, library = [], soundfile._snd

    class WithWideCall:
        def __getattr__(self, name):
            return getattr(library, name)

        def sf_wchar_open(self, name, *rest):
            opened.append(name)
            return library.sf_open(name.encode(), *rest)

    monkeypatch.setattr(soundfile, "_snd", WithWideCall())
    for module, name in ((sndfile, "sys"), (soundfile, "_sys")):
        monkeypatch.setattr(module, name, SimpleNamespace(platform="win32"))
    with AudioFile(path) as audio:
        assert (audio.read().shape, opened) == ((800, 1), [str(path)])

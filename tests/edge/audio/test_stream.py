import io
import re
from contextlib import closing
from urllib.parse import unquote, urlsplit

import psutil
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.audio.address import is_address, read_address
from panthoot_edge.audio.source import Lost, Opened
from panthoot_edge.audio.stream import NetworkStream
from panthoot_edge.common.errors import PanthootError
from tests.support.processes import program, unix_only, until
from tests.support.stations import APES, GIBBON, RATE
from tests.support.streams import Camera

PASSWORD = "hun/ter#hun?ter@hun 'ter"
passwords = st.lists(st.sampled_from(["hun", "ter.hun", "77", *"/?#@:[] '\n", "://"]), max_size=8).map("".join)


def encoded(kind):
    soundfile.write(file := io.BytesIO(), GIBBON, RATE, format=kind)
    return file.getvalue()


def first(url, *kinds):
    program("ffmpeg")
    with closing(NetworkStream(url).items()) as items:
        return next(item for item in items if isinstance(item, kinds))


@given(passwords, st.sampled_from(["", "/hun", "/a?key=hun@ter", "?hun#ter"]))
def test_no_part_of_any_password_path_or_query_is_shown(password, path):
    try:
        shown = repr(address := read_address(f"rtsp://me:{password}@camera.local:554{path}")) + str(address)
    except PanthootError as error:
        shown = str(error)
    assert not re.search(r"hun|ter|77|\bme\b(?!=)", shown)


@pytest.mark.parametrize("password", ["a/b", "a#b", "a?b", "a@b", "a/b@c/d", "a b", "a%2Fb", "123456/b"])
def test_a_password_can_be_written_as_it_is(password):
    parts = urlsplit(read_address(f"RTSP://me:{password}@camera:554/a?b=c").url)
    assert (unquote(parts.password), parts.hostname, parts.path, parts.query) == (
        unquote(password),
        "camera",
        "/a",
        "b=c",
    )


@pytest.mark.parametrize("url", ["http://camera:8000/a@b", "http://me:pw@[::1]/a?mail=me@example.org", "rtsp://camera"])
def test_a_proper_address_is_used_as_it_is(url):
    assert read_address(url).url == url


@pytest.mark.parametrize("text", ["rtsp:/me:hunter2@camera", "me:hunter2@camera/a", "rtsp://me:hunter2", "x://hunter2"])
def test_a_mistyped_address_is_refused_without_showing_it(refused, text):
    assert "hunter2" not in refused("listen", APES, "--input", text)


def test_microphones_and_files_are_no_addresses():
    assert not any(map(is_address, ["USB Audio: - (hw:2,0)", "plughw:CARD=Mic", "a@b.wav", "./05:30@ridge.wav"]))


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_login_with_any_signs_reaches_the_camera_and_a_wrong_one_is_named(cleanup, scheme):
    cleanup((camera := Camera([GIBBON if scheme == "rtsp" else encoded("WAV")], f"me:{PASSWORD}")).close)
    host = f"127.0.0.1:{camera.port}"
    assert first(f"{scheme}://me:wrong/hunter@{host}/a", Opened, Lost) == Lost(
        f"{scheme}://{host}: it refuses the user's name or the password"
    )
    assert first(f"{scheme}://me:{PASSWORD}@{host}/it's?a=1", Opened, Lost).rate == RATE
    assert any(path.endswith("/it's?a=1") for path in camera.paths)


def test_a_broadcast_that_ends_is_not_taken_for_a_recording(cleanup):
    cleanup((radio := Camera([encoded("OGG")])).close)
    assert first(f"http://127.0.0.1:{radio.port}/a", Lost).reason.startswith(f"http://127.0.0.1:{radio.port}: ")


@pytest.mark.parametrize("joint", [" ", "="])
@unix_only
def test_no_process_and_no_log_shows_the_address(start, cleanup, stopped_broker, joint):
    program("ffmpeg")
    cleanup((camera := Camera([GIBBON], "me:hun/ter")).close)
    flag = f"--input{joint}rtsp://me:hun/ter@127.0.0.1:{camera.port}/hun?key=hun".split()
    daemon = start("listen", APES, *flag, "--broker", stopped_broker.url)
    until(lambda: f"rtsp://127.0.0.1:{camera.port}" in daemon.err and not camera.programme)
    station = psutil.Process(daemon.process.pid)
    own, ffmpeg = (" ".join(process.cmdline()[1:]) for process in (station, *station.children()))
    assert own == f"-m panthoot_edge listen {APES} --broker {stopped_broker.url}"
    assert not re.search(r"hun|me:", ffmpeg + daemon.err)


def test_the_doctor_shows_no_secret(start, stopped_broker):
    program("ffmpeg")
    url = f"rtsp://me:{PASSWORD}@127.0.0.1:{stopped_broker.port}/hun"
    (doctor := start("doctor", APES, "--input", url, "--broker", stopped_broker.url)).wait()
    assert "the RTSP stream: Connection refused" in doctor.out
    assert not re.search(r"hun|me:", doctor.out + doctor.err)

from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path, PurePath
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.metadata import origin_of
from panthoot_edge.common.dates import read_dates
from panthoot_edge.common.errors import PanthootError
from tests.support.processes import IS_WINDOWS
from tests.support.recorders import SERIAL, comment, guano, recorded

KUCHING = ZoneInfo("Asia/Kuching")
DAWN = datetime(2026, 3, 13, 22, 15, tzinfo=UTC)


def named(name, order=None):
    return origin_of(PurePath(name), guano="", comment="", artist="", order=order)


def noted(notes, name="a.wav"):
    with AudioFile(recorded(Path(name), notes)) as audio:
        return audio.origin()


@pytest.mark.parametrize(
    "name",
    [
        *("20260314T081500+1000_REC.wav", "20260314_081500+1000.wav", "2026-03-14T08:15:00+10:00.wav"),
        *("20260314T081500+10.flac", "20260313T191500-0300.wav", "20260313_191500-0300_REC.wav"),
        *("2026-03-13T18-45-00-03-30.wav", "20260314_034500+0530.wav", "20260314_040000_+0545.wav"),
        *("20260313_221500Z.wav", "20260313_221500_UTC.wav", "20260313t221500z.wav", "20260314_061500_UTC+8.wav"),
        *("20260313_191500 GMT-3.wav", "S20260314T081500000000+1000_E20260314T091500000000+1000_-12.3+98.1.wav"),
        f"{round(DAWN.timestamp()):X}.WAV",
    ],
)
def test_a_name_with_its_zone_needs_no_other_and_outranks_one(name):
    assert named(name).start.in_utc(None) == named(name).start.in_utc(ZoneInfo("America/Lima")) == DAWN


@pytest.mark.parametrize(
    "name",
    [
        *("S10_20260314_061500.wav", "20260314061500.wav", "SM3__0__20260314$061500.wav", "20260314_061500T.WAV"),
        *("2026-03-14-birdnet-06:15:00.wav", "2026-03-14-birdnet-RTSP_1-06_15_00.wav", "2026_03_14_06_15_00.wav"),
        *("Great_Argus-87-2026-03-14-birdnet-06\uf03a15\uf03a00.mp3", "WhatsApp Audio 2026-03-14 at 6.15.00 AM.m4a"),
        *("14-03-2026 06.15.00.wav", "14032026_061500.wav", "2026.03.14_06h15m00s.wav", "20260314T0615.wav"),
        *("14-Mar-2026_061500.wav", "20260301_SURVEY_20260314_061500.wav", "20260314_061500-1.wav"),
        *("20260314_061500_000.wav", "20260314_061500-0001.wav", "20260314_061500_AM01.wav", "20260314_061500_Zoo.wav"),
    ],
)
def test_a_name_without_a_zone_counts_only_with_one(name):
    assert named(name).start.in_utc(KUCHING) == DAWN
    assert "--timezone" in named(name).start.why_unknown(None)


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("260314_061500.wav", "26 March 2014 or 14 March 2026; say how dates are written with --date-order"),
        ("03-04-2026_06-15-00.wav", "4 March 2026 or 3 April 2026"),
        ("20260314_061500_EST.wav", "'EST' may be a zone"),
        ("20260314_060000-0700.wav", "'-0700' may be a zone"),
        ("20260314_061500-03.wav", "'-03' may be a zone"),
        ("20260314_061500+9999.wav", "'+9999' may be a zone"),
        ("20260314_0615.wav", "no whole time"),
        ("20260314_251500.wav", "no whole time"),
        ("20261314_061500.wav", "neither its name"),
        ("19700101_000512.WAV", "never set"),
        ("69640887.flac", "neither its name"),
    ],
)
def test_a_time_that_is_half_understood_is_not_used_and_the_cause_is_named(name, why):
    assert named(name).start.in_utc(KUCHING) is None
    assert why in named(name).start.why_unknown(KUCHING)


def test_what_is_open_can_be_settled():
    for name, order in (("260314_061500.wav", "ymd"), ("140326_061500.wav", "dmy"), ("03-14-26_061500.wav", "mdy")):
        assert named(name, order).start.in_utc(KUCHING) == DAWN
    for zone in (ZoneInfo("America/Panama"), timezone(timedelta(hours=-5))):
        assert named("2026-03-13 5.15.00 PM EST.wav").start.in_utc(zone) == DAWN
    assert "clocks changed" in named("20261025_023000.wav").start.why_unknown(ZoneInfo("Europe/Paris"))


@pytest.mark.parametrize(
    "notes",
    [
        *(
            guano(f"Timestamp: {stamp}", "Length: long", "a line without a colon")
            for stamp in (
                *("2026-03-14 06:15:00+08:00", "2026-03-13T19:15:00-3:00", "2026-03-14T06:15:00 +0800"),
                *(
                    "2026-03-13T22:15:00.0000000Z",
                    "2026-03-14T06:15+08",
                    "20260313T221500Z",
                    "2026-03-13 18:45:00-03:30",
                ),
            )
        ),
        comment(
            f"Recorded at 22:15:00 13/03/2026 by AudioMoth {SERIAL} at gain setting 2 while battery state was 4.7V"
        ),
        comment(f"Recorded at 18:45:00 13/03/2026 (UTC-3:30) by AudioMoth {SERIAL} at medium gain. Something new."),
        comment(f"Recorded at 03:45:00 14/03/2026 (UTC+5:30) by AudioMoth {SERIAL}"),
    ],
    ids=range(10),
)
def test_metadata_with_its_zone_outranks_the_name(notes, capfd):
    assert noted(notes, "20200101_000000Z.wav").start.in_utc(None) == DAWN
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("stamp", ["2026-03-14", "06:15:00", "2026-03-14 06:15:00 EST", "2026-03-14T06:15:00+99:00"])
def test_half_a_guano_timestamp_leaves_it_to_the_name(stamp):
    assert noted(guano(f"Timestamp: {stamp}"), "20260314_061500.wav").start.in_utc(KUCHING) == DAWN
    assert "GUANO" in noted(guano(f"Timestamp: {stamp}")).start.why_unknown(KUCHING)


def test_a_guano_timestamp_without_a_zone_needs_one():
    start = noted(guano("Timestamp: 2026-03-14 06:15:00"), "20200101_000000.wav").start
    assert (start.in_utc(None), start.in_utc(KUCHING)) == (None, DAWN)


@pytest.mark.parametrize(
    ("name", "recorder"),
    [
        *((f"SM3-A{mark}20260314_061500.wav", "SM3-A") for mark in ("_", "__0__", "__1__", "_0+1_", "_-0-_")),
        ("RIDGE_1_20260314_061500.wav", "RIDGE_1"),
        ("S20260314T081500+1000_E20260314T091500+1000.wav", None),
        ("S_20260314_061500.wav", "S"),
        ("Great_Argus-87-2026-03-14-birdnet-06:15:00.mp3", None),
        ("2026-03-14-birdnet-RTSP_2-06:15:00.wav", "RTSP_2"),
    ],
)
def test_the_recorder_is_the_names_prefix_alone(name, recorder):
    assert named(name).recorder == recorder


@pytest.mark.parametrize("name", ["20260313_221500.WAV", "0123456789ABCDEF_20260313_221500.WAV"])
def test_an_audiomoth_with_a_deployment_id_keeps_its_serial_number(name):
    text = "Recorded at 22:15:00 13/03/2026 (UTC) during deployment 0123456789ABCDEF at medium gain"
    origin = noted(comment(text, SERIAL), name)
    assert (origin.recorder, origin.start.in_utc(None)) == (SERIAL, DAWN)


@given(
    st.datetimes(datetime(1999, 1, 1), datetime(2060, 1, 1)),  # noqa: DTZ001
    st.sampled_from([-660, -210, 0, 60, 345, 480, 840]),
    st.sampled_from(["%Y%m%dT%H%M%S%z", "R7_%Y%m%dT%H%M%S%z_REC", "%Y-%m-%dT%H-%M-%S%z", "12_%Y%m%dT%H%M%S.%f%z"]),
)
def test_any_time_in_a_name_comes_back(moment, minutes, form):
    moment = moment.replace(
        tzinfo=timezone(timedelta(minutes=minutes)), microsecond=moment.microsecond * ("%f" in form)
    )
    assert named(f"{moment:{form}}.wav").start.in_utc(KUCHING) == moment


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*"0129_-:./TZ+ ()", "2027", "0102", "061500", "Timestamp: ", "UTC", "mar", "0001-01-01T00:00+09:00"]
        )
    )
)
def test_any_name_or_note_gives_a_time_in_utc_or_a_cause(parts):
    text = "".join(parts)
    start = origin_of(
        PurePath(f"{text}.wav"), guano=f"Timestamp: {text}", comment=f"Recorded at {text}", artist=text
    ).start
    found = start.in_utc(KUCHING)
    assert start.why_unknown(KUCHING) if found is None else (found.tzinfo == UTC and 1970 <= found.year < 3000)


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y%m%d",
            "%Y/%-m/%-d",
            "%d/%m/%Y",
            "%-m/%-d/%Y",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%-m/%-d/%y",
            "%d-%m-%Y",
        ),
        *("%-d-%b-%y", "%-d %B %Y", "%B %-d, %Y", "%d%b%Y", "%Y-%m-%d 00:00:00", "%d/%m/%Y 0:00", "%Y-%m-%dT00:00:00Z"),
    ],
)
def test_a_tables_dates_are_read_in_their_usual_spellings(form):
    form = form.replace("%-", "%#") if IS_WINDOWS else form
    days = [date(2026, 3, 4), date(2026, 3, 14)]
    assert (
        list(read_dates([f"{day:{form}}" for day in days] + ["100032", "ridge", "May", "march 3", "1-2"]).values())
        == days
    )


def test_dates_that_could_be_read_two_ways_are_not_guessed():
    with pytest.raises(PanthootError, match="--date-order"):
        read_dates(["03/04/2026", "04/04/2026"])
    with pytest.raises(PanthootError, match="different orders"):
        read_dates(["14/03/2026", "03/15/2026"])
    assert read_dates(["03/04/2026"], "dmy") == {"03/04/2026": date(2026, 4, 3)}

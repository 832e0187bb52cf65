"""From the store to the phones, without a broker."""

import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from apprise import Apprise

from panthoot_edge.mqtt.link import Received
from panthoot_hub.intake.messages import Intake
from panthoot_hub.notify import sender
from panthoot_hub.notify.faults import FaultWatch
from panthoot_hub.notify.notices import Dispatcher, route_key
from panthoot_hub.notify.recipients import recipients_of
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store.database import Store
from tests.support.hub import numbered
from tests.support.messages import health
from tests.support.pager import Pager
from tests.support.processes import until

PUSHOVER, TWILIO = f"pover://{'u' * 30}@{'t' * 30}", f"twilio://AC{'a' * 32}:{'b' * 32}@15550000000/15550000001"


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


class Camp:
    """A hub's store, with one entry under `notify`."""

    def __init__(self, folder, stack, url, **route):
        self.settings = HubSettings(notify=[{"url": url, **route}], fault_grace_s=0)
        self.store, self._stack = stack.enter_context(closing(Store(folder))), stack
        self.dispatcher, self.faults = Dispatcher(self.settings, Places()), FaultWatch(self.settings, Places())

    def take(self, *messages):
        Intake(self.store).take(
            [Received(f"panthoot/{own.station}/{own.KIND}", own.payload().encode(), False, 0, 1) for own in messages]
        )
        return self

    def hear(self, *messages):
        with self.take(*messages).store.writing() as database:
            self.dispatcher.note_events(database, time.time())
            self.faults.note_stations(database, time.time())
        return self

    def deliver(self):
        run, stopping = (
            sender.NotificationSender(self.settings.notify[0], self.settings, self.store, Places()).run,
            threading.Event(),
        )
        (thread := threading.Thread(target=run, args=(stopping,))).start()
        self._stack.callback(thread.join)
        self._stack.callback(stopping.set)
        return self

    def waiting(self):
        with self.store.reading() as database:
            query = "SELECT id FROM notices LEFT JOIN events ON events.n = event ORDER BY notices.n"
            return [row["id"] for row in database.execute(query)]


@pytest.fixture
def pager(cleanup, monkeypatch):
    cleanup((pager := Pager()).close)
    for url in (PUSHOVER, TWILIO, pager.ntfy("a")):
        monkeypatch.setattr(kind := type(Apprise.instantiate(url)), "request_rate_per_sec", 0)
        if not url.startswith("ntfy"):
            monkeypatch.setattr(kind, "notify_url" if url == PUSHOVER else "notify_sms_url", f"http://{pager.host}/")
    return pager


@pytest.fixture
def camp(tmp_path, pager, monkeypatch):
    for name, value in {"DIGEST_QUIET_S": 0, "FIRST_RETRY_S": 0.05, "LOOK_EVERY_S": 0.02}.items():
        monkeypatch.setattr(sender, name, value)
    with ExitStack() as stack:
        yield lambda url=None, **route: Camp(tmp_path, stack, url or pager.ntfy("ana"), **route)


@pytest.mark.parametrize("as_one_url", [True, False])
def test_a_recipient_that_refuses_holds_up_nobody_and_is_told_in_the_end(camp, pager, as_one_url):
    pager.accepts, names = lambda recipient, _: recipient != "ben", ("ana", "ben", "cy")
    hub = camp(pager.ntfy(*names) if as_one_url else ", ".join(map(pager.ntfy, names))).deliver()
    hub.hear(numbered(1, start=ago(seconds=1)))
    until(lambda: pager.refused["ben"] >= 3)
    hub.hear(numbered(2, label="chainsaw", start=ago(seconds=1)))
    until(lambda: len(pager.texts["ana"]) == len(pager.texts["cy"]) == 2)
    pager.accepts = lambda *_: True
    until(lambda: not hub.waiting())
    for name in names:
        assert sorted(text.split()[0] for text in pager.texts[name]) == ["chainsaw", "gibbon"]


def test_a_recipient_that_hangs_holds_up_nobody(camp, pager):
    released = threading.Event()
    pager.accepts = lambda recipient, _: recipient != "ana" or released.wait(30)
    hub = camp(pager.ntfy("ana", "ben") + "&rto=60").deliver()
    hub.hear(numbered(1, start=ago(seconds=1)), numbered(2, label="chainsaw", start=ago(seconds=1)))
    until(lambda: len(pager.texts["ben"]) == 2)
    assert not pager.texts["ana"]
    released.set()


@pytest.mark.parametrize(
    ("address", "count"),
    [
        (f"tgram://123456789:{'a' * 35}/111/222/-333", 3),
        (f"{TWILIO}/15550000002?retry=2", 2),
        (f"{TWILIO}?to=15550000002,15550000003", 3),
        ("mailto://me:pw@example.org?to=a@example.org,b@example.org", 2),
        ("mailto://me:pw@example.org?to=Ana Ng<a@example.org>,Ben Li<b@example.org>", 2),
        ("signal://localhost/15550000000/15550000001/15550000002", 2),
        ("signal://localhost/15550000000/15550000001/15550000002?batch=yes", 1),
        (f"{PUSHOVER} json://localhost/a/b", 2),
        ("json://localhost, nonsense://a", 0),
    ],
)
def test_an_address_is_parted_into_its_requests(address, count):
    assert len(recipients_of(address)) == count


@pytest.mark.parametrize(("url", "limit", "messages"), [(PUSHOVER, 1024, 1), (TWILIO, 160, 2)])
def test_a_digest_fits_the_service_counts_every_alert_and_hides_no_chainsaw(camp, pager, url, limit, messages):
    pager.accepts = lambda _, text: len(text) <= limit
    calls = [numbered(seq, station=f"ridge-{n}", start=ago(hours=seq)) for n in range(40) for seq in (1, 2)]
    saws = [numbered(3, station=f"ridge-{n}", label="chainsaw", start=ago(days=2, minutes=-n)) for n in (7, 8)]
    hub = camp(url).hear(*calls, *saws).deliver()
    until(lambda: not hub.waiting())
    (texts,) = pager.texts.values()
    assert (len(texts), pager.refused) == (messages, {})
    assert [line.partition(", last")[0] for text in texts for line in text.splitlines() if " x " in line] == [
        "1 x chainsaw at ridge-8",
        "1 x chainsaw at ridge-7",
        "80 x gibbon at 40 stations",
    ]


def test_one_text_over_the_limit_is_split(camp, pager):
    pager.accepts = lambda _, text: len(text) <= 1024
    hub = camp(PUSHOVER, technician=True).hear(health(listening=False, problems=["it is wet"] * 150)).deliver()
    until(lambda: not hub.waiting())
    assert " ".join(pager.texts["u" * 30]).count("wet") == 150


@pytest.mark.parametrize("age", [{"hours": 1}, {"seconds": 1}])
def test_a_text_that_is_refused_does_not_delay_a_new_alert(camp, pager, monkeypatch, age):
    monkeypatch.setattr(sender, "FIRST_RETRY_S", 300)
    pager.accepts = lambda _, text: "gibbon" not in text
    hub = camp().hear(numbered(1, start=ago(**age)), numbered(2, start=ago(**age))).deliver()
    until(lambda: pager.refused)
    hub.hear(numbered(3, label="chainsaw", start=ago(seconds=1)))
    assert until(lambda: pager.texts["ana"])[0].startswith("chainsaw")


def test_a_fault_and_its_end_come_in_order(camp, pager, monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY_S", 300)
    pager.accepts = lambda *_: bool(pager.refused)
    hub = camp(technician=True).hear(health(listening=False, problems=["wet"])).deliver()
    until(lambda: pager.refused)
    hub.hear(health())
    until(lambda: not hub.waiting())
    assert pager.texts["ana"] == ["ridge is deaf: wet", "ridge is listening again"]


def test_a_transaction_that_is_rolled_back_loses_no_notice(camp):
    hub = camp().take(numbered(1, start=ago(seconds=1)))
    with hub.store.writing() as database:
        hub.dispatcher.note_events(database, time.time())
        database.rollback()
    assert hub.hear().waiting() == ["s-1"]


def test_a_chorus_rings_once_across_a_restart(camp):
    camp().hear(numbered(1, start=ago(seconds=9)))
    assert camp().hear(numbered(2, start=ago(seconds=1))).waiting() == ["s-1"]


def test_a_full_disk_does_not_repeat_a_notice(camp, pager, monkeypatch):
    hub, failures = camp().hear(numbered(1, start=ago(seconds=1))), []
    writing = hub.store.writing

    @contextmanager
    def failing_after_the_ring():
        with writing() as database:
            yield database
            if pager.texts["ana"] and len(failures) < 5:
                failures.append(1)
                raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(hub.store, "writing", failing_after_the_ring)
    hub.deliver()
    until(lambda: not hub.waiting())
    assert (len(failures), len(pager.texts["ana"])) == (5, 1)


def test_a_notice_that_waits_in_a_store_of_format_1_reaches_every_recipient(camp, pager, tmp_path):
    (route,) = HubSettings(notify=[{"url": pager.ntfy("ana", "ben")}]).notify
    assert route_key(route.model_validate({"url": "json://a"})) == "5563a8dc7d990e00"
    with closing(sqlite3.connect(tmp_path / "hub.sqlite")) as old:
        old.executescript((Path(__file__).parents[1] / "formats/hub-1.sql").read_text())
        old.execute("INSERT INTO notices SELECT NULL, ?, 0, max(n), 0, NULL FROM events", (route_key(route),))
        old.commit()
    camp(pager.ntfy("ana", "ben")).deliver()
    assert until(lambda: pager.texts["ana"]) == until(lambda: pager.texts["ben"])
    assert "gibbon at ridge" in pager.texts["ana"][0]


@pytest.mark.parametrize(
    ("first", "told"),
    [
        ({"seq": 4}, []),
        ({"seq": 4, "outbox": 2, "oldest_waiting_seq": 3}, [3, 4]),
        ({"seq": 2, "time": ago(hours=7.5)}, [3, 4]),  # kept by the broker from before the link died
        ({"seq": 4, "outbox": 9, "oldest_waiting_seq": 1, "sent_until": ago(hours=6.5)}, [4]),
        ({"stream": "next"}, []),
        ({"stream": "next", "outbox": 2, "sent_until": ago(hours=7.5)}, [3, 4]),
        ({"stream": "earlier", "time": ago(hours=11)}, [1, 2, 3, 4]),
        ({"stream": "next", "outbox": 2}, [1, 2, 3, 4]),
    ],
)
def test_a_new_store_rings_for_what_a_dead_link_held_up_but_not_for_old_news(camp, first, told):
    hub = camp().hear(health(**first))
    hub.hear(*(numbered(seq, start=ago(hours=10 - seq)) for seq in (4, 3, 2, 1)))
    assert sorted(hub.waiting()) == [f"s-{seq}" for seq in told]


def test_a_backlog_is_told_although_the_health_behind_it_counts_it_as_sent(camp):
    assert camp().hear(numbered(1, start=ago(hours=5)), health(seq=1)).waiting() == ["s-1"]


def test_what_the_broker_lost_is_told_when_it_is_sent_again(camp):
    hub = camp().hear(health(seq=1)).hear(health(seq=2))
    assert hub.hear(numbered(2, start=ago(hours=1)), numbered(1, start=ago(hours=2))).waiting() == ["s-2"]


def test_a_new_store_rings_for_an_alert_that_is_still_fresh(camp):
    assert camp().hear(health(seq=1)).hear(numbered(1, start=ago(minutes=2))).waiting() == ["s-1"]


def test_a_replayed_file_and_a_carried_card_ring_nobody_and_silence_no_real_alert(camp):
    hub = camp().take(numbered(1, start=ago(seconds=3), replay=True), numbered(2, start=ago(hours=9)))
    with hub.store.writing() as database:
        database.execute("UPDATE events SET imported = 1 WHERE id = 's-2'")
    assert hub.hear(numbered(3, start=ago(seconds=1))).waiting() == ["s-3"]


def test_the_technician_hears_nothing_of_a_station_that_has_only_replayed(camp, pager):
    hub = camp(technician=True).hear(numbered(1, station="river"), health(station="river"))
    hub.hear(*(health(station=name, listening=False, replay=True) for name in ("laptop", "river"))).deliver()
    until(lambda: not hub.waiting())
    assert [text.split()[0] for text in pager.texts["ana"]] == ["river"]

"""Keeping one EarthRanger event in step with each incident: its place and time, its clip, and its closing."""

import json
import logging
import secrets
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import soundfile

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.logs import Throttle
from panthoot_hub.notify import sender
from panthoot_hub.notify.earthranger_site import Fields, Refusal, Site
from panthoot_hub.notify.notices import route_key
from panthoot_hub.notify.wording import Wording
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store import clips, events, hearing, incidents
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
RED, GREY = 300, 0
STATES = {"open": "new", "taken": "active", "closed": "resolved", "rejected": "resolved"}
CLIP_WAIT_S = 30 * 86400


class EarthRangerSender:
    """For one entry of `notify`. Each incident has its own wait, so one that is refused holds up no other."""

    def __init__(
        self,
        route: Route,
        settings: HubSettings,
        store: Store,
        places: Places,
        ask_for_clip: Callable[[sqlite3.Row], None] | None = None,
    ) -> None:
        self._key, self._name, self._store, self._places = route_key(route), settings.name_of(route), store, places
        self._site, self._wording = Site(route.url.get_secret_value(), self._name), Wording(route, settings, places)
        self._clips, self._ask_for_clip = route.clips, ask_for_clip
        self._retries = defaultdict[int, sender.Retry](sender.Retry)
        self._throttle = Throttle(log)

    def try_out(self) -> Iterator[tuple[str, str | None]]:
        fields = {"title": "Panthoot test", "message": sender.TEST_TEXT, "state": "resolved", "priority": GREY}
        try:
            self._site.post_event(fields, f"panthoot-test-{secrets.token_hex(8)}", time.time())
            yield self._name, None
        except Refusal as refusal:
            yield self._name, str(refusal)

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                if self._send_next():
                    continue
            except sqlite3.Error as error:
                self._throttle.warning(f"events for EarthRanger wait, since the store cannot be used: {error}")
            stopping.wait(sender.LOOK_EVERY_S)

    def _send_next(self) -> bool:
        """A new incident goes before changes and clips, and the newest first."""
        with self._store.reading() as database:
            waiting = database.execute(
                "SELECT earthranger.* FROM earthranger INDEXED BY due_at_earthranger JOIN events ON n = event "
                "WHERE route = ? AND (due OR NOT clip_done) AND (due OR clip IS NOT 'asked' OR earthranger.at < ?) "
                "ORDER BY told IS NOT NULL, NOT due, earthranger.at DESC",
                (self._key, time.time() - CLIP_WAIT_S),
            ).fetchall()
        for row in waiting:
            if (retry := self._retries[row["incident"]]).at > time.monotonic():
                continue
            try:
                self._send_fields(row) if row["due"] else self._send_clip(row)
                del self._retries[row["incident"]]
            except Refusal as refusal:
                self._throttle.warning(f"{self._name}: {refusal}; its events wait")
                retry.put_off()
                return False
            return True
        return False

    def _send_fields(self, row: sqlite3.Row) -> None:
        """Only what has changed, so that what people did to the event in EarthRanger stays."""
        fields, told, own_id = self._fields(row), json.loads(row["told"] or "{}"), row["id"]
        if own_id is None:
            own_id, is_new = self._site.post_event(fields, row["reference"], row["at"])
            if not is_new:  # an earlier try made it, as the incident stood then
                self._note(row, id=own_id, told=json.dumps(fields | {"message": None, "state": "new"}))
                return
        elif own_id and (changed := {name: value for name, value in fields.items() if told.get(name) != value}):
            try:
                self._site.change_event(own_id, changed)
            except Refusal as refusal:
                if not refusal.is_final:
                    raise
                log.warning("%s: incident %d cannot be brought up to date. %s", self._name, row["incident"], refusal)
        self._note(row, sent=row["due"], id=own_id, told=json.dumps(fields))

    def _send_clip(self, row: sqlite3.Row) -> None:
        with self._store.reading() as database:
            event = events.find_event(database, row["event"])
        assert event is not None
        try:
            if self._clips and row["id"] and event["clip"] is None and self._ask_for_clip:
                return self._ask_for_clip(event)
            if self._clips and row["id"] and event["clip"] == "here":
                wav = clips.as_wav(self._store.clip_path(event["n"]).read_bytes())
                self._site.attach(row["id"], f"{row['reference']}.wav", wav)
        except (PanthootError, OSError, soundfile.LibsndfileError) as error:
            if isinstance(error, Refusal) and not error.is_final:
                raise
            self._throttle.warning(f"{self._name}: incident {row['incident']} goes without its clip. {error}")
        return self._note(row, clip_done=True)

    def _fields(self, row: sqlite3.Row) -> Fields:
        with self._store.reading() as database:
            incident, event = (
                incidents.find_incident(database, row["incident"]),
                events.find_event(database, row["event"]),
            )
            assert incident is not None
            assert event is not None
            shown = hearing.describe(database, incident, self._places)
        message = "\n".join([*self._wording.account(shown), f"Reference: {row['reference']}"])
        fields: Fields = {"title": self._wording.title(event), "message": message, "state": STATES[shown["state"]]}
        if position := self._places.of(event["station"], event["at"]).position:
            fields["location"] = {"latitude": position[0], "longitude": position[1]}
        return fields | ({"priority": RED} if incident["threat"] else {})

    def _note(self, row: sqlite3.Row, sent: int = 0, **changes: object) -> None:
        with self._store.writing() as database:
            database.execute(
                f"UPDATE earthranger SET due = due - ?, {', '.join(f'{name} = ?' for name in changes)} "
                "WHERE route = ? AND incident = ?",
                (sent, *changes.values(), self._key, row["incident"]),
            )

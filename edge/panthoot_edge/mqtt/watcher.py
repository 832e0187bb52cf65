"""What `panthoot watch` prints."""

import json
import logging
import time
from collections.abc import Iterator
from typing import Self

from panthoot_edge.common.logs import Throttle
from panthoot_edge.common.text import iso, printable
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.link import LinkError, Received
from panthoot_edge.mqtt.subscriber import Subscriber
from panthoot_edge.protocol.messages import CHECK, OFFLINE, ONLINE, Detection, Effort, Health, parse, topic
from panthoot_edge.protocol.repeats import Seen

log = logging.getLogger(__name__)


class Watcher:
    """Prints to standard output while it is entered."""

    def __init__(self, settings: BrokerSettings, *, as_json: bool = False, session: str | None = None) -> None:
        # Effort is not shown, but a station would send it again and again if nobody took it.
        topics = [topic("+", kind) for kind in (Detection.KIND, Health.KIND, Effort.KIND, "status", CHECK)]
        self.subscriber = Subscriber(settings, topics, self._print, session=session and f"panthoot-watch-{session}")
        self.output_closed = False
        self.alerts = 0
        self._as_json = as_json
        self._seen = Seen()
        self._states: dict[str, str] = {}
        self._problems: dict[str, list[str]] = {}
        self._throttle = Throttle(log)

    def __enter__(self) -> Self:
        self.subscriber.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.subscriber.stop()

    def wait_for(self, station: str, state: str, timeout_s: float) -> None:
        until = time.monotonic() + timeout_s
        while self._states.get(station) != state and time.monotonic() < until:
            time.sleep(0.02)

    def _print(self, messages: list[Received]) -> None:
        try:
            for message in messages:
                for line in self._lines(message):
                    print(line, flush=True)
        except BrokenPipeError:
            self.output_closed = True
            raise LinkError("nothing reads the output any more") from None

    def _lines(self, message: Received) -> Iterator[str]:
        _, station, kind = message.topic.split("/")
        if kind == CHECK or not message.payload:
            return
        if kind == "status":
            state = message.payload.decode(errors="replace")
            if state in (ONLINE, OFFLINE) and self._states.get(station) != state:
                self._states[station] = state
                yield self._line({"station": station, "status": state}, f"{station} is {state}")
            return
        try:
            parsed = parse(message.topic, message.payload)
        except ValueError as error:
            self._throttle.warning(f"skipped a message on {message.topic}: {error}")
            return
        if isinstance(parsed, Detection) and not parsed.shadow and self._seen.is_new(parsed):
            self.alerts += parsed.phase == "start"
            yield self._line(json.loads(message.payload), _describe(parsed))
        elif isinstance(parsed, Health) and not parsed.stopped and self._problems.get(station, []) != parsed.problems:
            self._problems[station] = parsed.problems
            fields = {"station": station, "listening": parsed.listening, "problems": parsed.problems}
            yield self._line(fields, f"{station}: {'; '.join(parsed.problems) or 'all is well again'}")

    def _line(self, fields: object, words: str) -> str:
        return json.dumps(fields) if self._as_json else printable(words)


def _describe(event: Detection) -> str:
    when = iso(event.start.timestamp()) + ("" if event.clock_synced else " (clock not set)")
    when += " (replay)" if event.replay else ""
    where = "" if event.offset_s is None else f" at {event.offset_s:.1f} s of {event.source}"
    if event.end is None:
        return f"{when}  {event.station}  ALERT {event.label}{where}, score {event.score:.2f}"
    how = "was interrupted" if event.interrupted else "ended"
    lasted_s = (event.end - event.start).total_seconds()
    what = event.label + (f" ({event.sonotype})" if event.sonotype else "")
    return f"{when}  {event.station}        {what} {how} after {lasted_s:.1f} s, best score {event.score:.2f}"

"""When to listen: by the clock or the sun at the station's own place, whatever zone its computer is set to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo

SUN = ("dawn", "sunrise", "noon", "sunset", "dusk")
_MOMENT = rf"(\d\d?):([0-5]\d)|({'|'.join(SUN)})(?:\s*([+-])\s*(\d+(?:\.\d+)?)\s*(h|min|m)\b)?"
_SPAN = re.compile(rf"\s*(?:{_MOMENT})\s*(?:to|\.\.|-|\u2013)\s*(?:{_MOMENT})\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Moment:
    sun: str | None
    after: timedelta
    """After the sun's event, or after midnight."""


class Schedule:
    """With no spans, it is always time to listen."""

    def __init__(self, spans: Sequence[str], zone: tzinfo | None, place: tuple[float, float] | None) -> None:
        self._spans, self._place = [_parse(span) for span in spans], place
        kinds = {moment.sun is None for span in self._spans for moment in span}
        if True in kinds and zone is None:
            raise ValueError("a schedule with clock times needs the station's timezone")
        if False in kinds and place is None:
            raise ValueError("a schedule that follows the sun needs the station's latitude and longitude")
        self._zone = zone or timezone(timedelta(hours=round(place[1] / 15) if place else 0))
        self._day: date | None = None
        self._periods: list[tuple[float, float]] = []

    def is_on(self, utc: float) -> bool:
        if not self._spans:
            return True
        if (day := datetime.fromtimestamp(utc, self._zone).date()) != self._day:
            days = [day + timedelta(days=shift) for shift in (-1, 0, 1)]
            self._day, self._periods = day, [self._period(span, own) for span in self._spans for own in days]
        return any(start <= utc < end for start, end in self._periods)

    def _period(self, span: tuple[_Moment, _Moment], day: date) -> tuple[float, float]:
        try:
            start, end = (self._time(moment, day) for moment in span)
            return start, end if end > start else self._time(span[1], day + timedelta(days=1))
        except ValueError:  # the sun neither rises nor sets that day: better to hear too much than nothing
            return self._time(_Moment(None, timedelta()), day), self._time(_Moment(None, timedelta(days=1)), day)

    def _time(self, moment: _Moment, day: date) -> float:
        if moment.sun is None:  # adding to a zoned time counts by the wall clock, so summer time is followed
            return (datetime.combine(day, time(), self._zone) + moment.after).timestamp()
        from astral import Observer, sun

        assert self._place is not None
        event: datetime = getattr(sun, moment.sun)(Observer(*self._place), day, tzinfo=self._zone)
        return event.timestamp() + moment.after.total_seconds()


def _parse(span: str) -> tuple[_Moment, _Moment]:
    if match := _SPAN.fullmatch(span):
        first, last = _moment(*match.groups()[:6]), _moment(*match.groups()[6:])
        if first != last and max(abs(first.after), abs(last.after)) <= timedelta(days=1):
            return first, last
    raise ValueError(
        f"{span!r:.80} is not a span of the day; write it like '05:00 to 09:30' or 'sunrise-30m to sunrise+3h'"
    )


def _moment(
    hours: str, minutes: str, sun: str | None, sign: str | None, amount: str | None, unit: str | None
) -> _Moment:
    if sun is None:
        return _Moment(None, timedelta(hours=int(hours), minutes=int(minutes)))
    offset_min = min(float(amount or 0), 1e6) * (60 if unit in ("h", "H") else 1)
    return _Moment(sun.lower(), timedelta(minutes=-offset_min if sign == "-" else offset_min))

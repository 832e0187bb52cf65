"""Asking a station for the messages that the hub lacks, the newest first."""

from panthoot_edge.mqtt.link import Post
from panthoot_edge.mqtt.resending import AT_ONCE, Gap
from panthoot_edge.protocol.commands import SendAgain, SigningKey
from panthoot_edge.protocol.messages import Resend, topic

SLICE, MOST_GAPS = 100, 200


def requests(station: str, gaps: list[Gap], key: SigningKey | None, largest_packet: int) -> list[Post]:
    """A signed one, which is granted in full; and then one for a station that has no key, or is of the first release.

    What does not fit the broker's packets is left for the next time.
    """
    on_topic, gaps = topic(station, "resend"), sorted(gaps, key=lambda gap: -gap[2])
    while gaps:
        payloads = [key.signed(SendAgain(station=station, gaps=gaps))] if key else []
        posts = [Post(on_topic, payload) for payload in (*payloads, _sliced(gaps).model_dump_json().encode())]
        if all(post.size <= largest_packet for post in posts):
            return posts
        gaps = gaps[: len(gaps) // 2]
    return []


def _sliced(gaps: list[Gap]) -> Resend:
    """The first release grants each gap from its oldest message on, until its allowance is spent."""
    slices: list[Gap] = []
    spare = min(AT_ONCE // SLICE, MOST_GAPS - len(gaps))
    for stream, first, last in gaps:
        while spare and last - first >= SLICE:
            slices.append((stream, last - SLICE + 1, last))
            last, spare = last - SLICE, spare - 1
        slices.append((stream, first, last))
    return Resend(gaps=slices)

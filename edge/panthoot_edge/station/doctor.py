"""The checks that a technician runs before walking away."""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Literal, NamedTuple

import numpy as np
from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import BLOCK_S, Lost, Opened
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import iso
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.summary import CALIBRATE, state_false_alerts
from panthoot_edge.mqtt.dialler import Dialler
from panthoot_edge.mqtt.link import NO_SUBSCRIBERS, V5, Identity, LinkError, Post
from panthoot_edge.protocol.messages import CHECK, topic
from panthoot_edge.station.active_models import BUSY, TOO_BUSY, ActiveModels, check_input, share_of_a_core
from panthoot_edge.station.health.reporter import LOW_DISK_MB
from panthoot_edge.station.health.signal_check import SignalCheck, level_db
from panthoot_edge.station.inputs import choose_source
from panthoot_edge.station.rehearsal import share_while_listening
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock

LISTEN_S = 3
FAINT_DB = -85


class Finding(NamedTuple):
    check: str
    verdict: Literal["ok", "warning", "FAILED"]
    what: str
    remedy: str = ""


def examine(settings: StationSettings) -> Iterator[Finding]:
    """Every check is made, whatever the earlier ones found."""
    active: ActiveModels | None = None
    try:
        active = ActiveModels.load(settings)
    except PanthootError as error:
        yield Finding(
            "model", "FAILED", str(error), "copy the exported file to the station again, and name it in `models`"
        )
    models = active.detectors if active else []
    yield from map(_calibration, models)
    yield (microphone := _microphone(settings, models))
    if active:
        yield _speed(active, settings, can_listen=microphone.verdict != "FAILED" and settings.input != "-")
    yield _clock(settings)
    yield _disk(settings)
    yield _broker(settings)


def _calibration(model: Model) -> Finding:
    labels = ", ".join(model.card.targets[:8])
    what = f"{model.name} ({model.id}) hears {labels}. {state_false_alerts(model.card.false_alerts)}"
    if model.card.calibrated:
        return Finding("model", "ok", what)
    return Finding("model", "warning", f"{what} It is uncalibrated", f"on a laptop, {CALIBRATE}")


def _microphone(settings: StationSettings, models: list[Model]) -> Finding:
    check, blocks, name, rate = SignalCheck(), [], "the input", 0
    remedy = "check the cable, and the name against `panthoot devices`; a running station may be holding it"
    try:
        source = choose_source(settings, max((model.card.front_end.lowest_rate for model in models), default=0))
        deadline = time.monotonic() + 10 * LISTEN_S
        with closing(source.items()) as items:
            for item in items:
                if isinstance(item, Lost):
                    raise PanthootError(item.reason)
                if isinstance(item, Opened):
                    check_input(item, models, settings.channel)
                    name, rate = item.name, item.rate
                elif isinstance(item, Block):
                    blocks.append(item.samples[:, [settings.channel - 1]] if settings.channel else item.samples)
                    check.usable(blocks[-1], rate)
                if len(blocks) >= LISTEN_S / BLOCK_S or time.monotonic() > deadline:
                    break
    except PanthootError as error:
        return Finding("microphone", "FAILED", str(error), remedy)
    level = level_db(np.concatenate(blocks)) if blocks else None
    if level is None or check.fault == "silent":
        return Finding(
            "microphone", "FAILED", f"{name} gives no signal", "unmute it in `alsamixer`, and check its cable and power"
        )
    if check.fault == "clipping":
        return Finding("microphone", "FAILED", f"{name} is clipping", "turn its gain down in `alsamixer`")
    if level < FAINT_DB:
        return Finding(
            "microphone", "warning", f"{name} is very faint, at {level:.0f} dBFS", "turn its gain up in `alsamixer`"
        )
    return Finding("microphone", "ok", f"{name} at {rate} Hz, {level:.0f} dBFS")


def _speed(models: ActiveModels, settings: StationSettings, *, can_listen: bool) -> Finding:
    """A sleeping station scores few windows. It must also keep up through a long call, when it scores them all."""
    share = sum(map(share_of_a_core, models.detectors))
    what = f"scoring every window, as during a call, takes {share:.2%} of one core"
    with suppress(PanthootError):
        if can_listen and (listening := share_while_listening(models, settings)) is not None:
            share, what = max(share, listening), f"the station takes {listening:.2%} of one core now; {what}"
    if share < BUSY:
        return Finding("speed", "ok", what)
    return Finding(
        "speed", "warning" if share < TOO_BUSY else "FAILED", what, "use an int8 `tiny` model, or fewer models"
    )


def _clock(settings: StationSettings) -> Finding:
    if Clock(trusted=settings.trust_clock).synced:
        return Finding("clock", "ok", f"it is {iso(time.time())}")
    what = f"it says {iso(time.time())} but nothing has set it, so times are flagged and any schedule is ignored"
    return Finding(
        "clock", "warning", what, "run `timedatectl set-ntp true`; with a hardware clock, set `trust_clock: true`"
    )


def _disk(settings: StationSettings) -> Finding:
    folder = next(path for path in (settings.state_dir, *settings.state_dir.absolute().parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        remedy = "make room, run this as the station's user, or replace a card that has turned read-only"
        return Finding("disk", "FAILED", f"cannot write in {folder}: {error.strerror}", remedy)
    free_mb = shutil.disk_usage(folder).free // 10**6
    what = f"{free_mb:,} MB free for {settings.state_dir}"
    if free_mb >= LOW_DISK_MB + settings.clips * settings.clip_quota_mb / 10:
        return Finding("disk", "ok", what)
    return Finding("disk", "FAILED" if free_mb < LOW_DISK_MB else "warning", what, "make room, or use a larger card")


def _broker(settings: StationSettings) -> Finding:
    try:
        link = Dialler(settings).open(Identity(f"panthoot-{secrets.token_hex(6)}"))
    except (LinkError, PanthootError) as error:
        remedy = "check the network, and the broker's address and login in the settings"
        if "clock" in str(error):
            remedy = f"the clock says {iso(time.time())}: if that is wrong, set it; if not, renew the certificate"
        return Finding("broker", "FAILED", f"{settings.address}: {error}", remedy)
    answers: list[ReasonCode] = []
    link.send(Post(topic(settings.station, CHECK)), answers.append)
    link.receive(10, lambda _: None)
    link.hang_up(politely=True)
    if not answers or answers[0].is_failure:
        remedy = f"let this login write {topic(settings.station, '#')} in the broker's ACL; `station` must be its name"
        return Finding("broker", "FAILED", f"{settings.address} does not take this station's messages", remedy)
    if answers[0] == NO_SUBSCRIBERS:
        what = f"{settings.address} works, but nobody seems to subscribe, so alerts would wait"
        return Finding("broker", "warning", what, "start `panthoot hub` or `panthoot watch`")
    if link.protocol != V5:
        what = f"{settings.address} speaks only MQTT 3.1.1, so it cannot say when nobody got an alert"
        return Finding("broker", "warning", what, "use Mosquitto 2 or another MQTT 5 broker")
    return Finding("broker", "ok", f"{settings.address} takes this station's messages, and somebody subscribes")

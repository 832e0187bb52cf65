"""`provision`: a folder for each station, and the broker's files. Running it again keeps every credential."""

import base64
import hashlib
import io
import logging
import secrets
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.files import read_text, write_durably
from panthoot_edge.common.rows import write_rows
from panthoot_edge.common.settings import LIMIT_MB, Record, first_problem
from panthoot_edge.common.versioned import read_versioned
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.tables.table import tidy
from panthoot_hub.provision import authority
from panthoot_hub.provision.roster import READERS, Entry

log = logging.getLogger(__name__)
FORMAT = 1
STATE = "secrets.json"


class Secrets(Record):
    """What must stay the same from one run to the next. It never leaves base camp."""

    format: int = FORMAT
    broker: str
    authority_key: str
    authority_certificate: str
    server_key: str
    signing_key: str = Field(default_factory=lambda: SigningKey().secret)
    passwords: dict[str, str] = Field(default_factory=dict)
    revoked: tuple[str, ...] = ()


def provision(out: Path, entries: Sequence[Entry], broker: str | None, revoke: Sequence[str] = ()) -> Secrets:
    state = _secrets(out, broker)
    for name in revoke:
        if name not in (known := [*(set(state.passwords) - set(READERS)), *state.revoked]):
            raise PanthootError(
                f"no station is named {name!r}" + (f"; did you mean {nearest(name, known)!r}?" if known else "")
            )
    revoked = tuple(dict.fromkeys([*state.revoked, *revoke]))
    # A station that has left the table keeps its login: it may still be in the forest.
    logins = [
        name for name in dict.fromkeys([*READERS, *state.passwords, *(e.name for e in entries)]) if name not in revoked
    ]
    passwords = {name: state.passwords.get(name) or secrets.token_urlsafe(24) for name in logins}
    state = state.model_copy(update={"passwords": passwords, "revoked": revoked})

    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write(out / ".gitignore", "*\n")
    _write(out / STATE, state.model_dump_json(indent=1))
    _write_broker(out / "broker", state)
    (out / "broker-data").mkdir(exist_ok=True)  # for a broker in a container
    _write_login(out / "watch", "watch", state, {})
    _write_hub(out / "hub", entries, state)
    # By the name that is on the disk: on Windows and macOS, "Ridge" would also find its replacement "ridge".
    for folder in [folder for folder in out.glob("stations/*") if tidy(folder.name) in revoked]:
        shutil.rmtree(folder, ignore_errors=True)
    for entry in entries:
        if entry.name in revoked:
            log.warning("%s is revoked, and gets no folder; give its replacement a new name", entry.name)
        else:
            _write_station(out / "stations" / entry.name, entry, state)
    return state


def _secrets(out: Path, broker: str | None) -> Secrets:
    try:
        address = BrokerSettings(broker=broker if "://" in broker else f"mqtts://{broker}") if broker else None
        if address and not address.uses_tls:
            raise PanthootError(
                "a fleet's broker must use TLS, or its passwords travel in the clear: write mqtts://HOST"
            )
    except ValidationError as error:
        raise PanthootError(f"cannot provision: {first_problem(error)}") from None
    if (path := out / STATE).exists():
        kept = read_versioned(path.read_bytes(), Secrets, newest=FORMAT, name=path, remedy="restore it from a copy")
        return kept.model_copy(update={"broker": address.address} if address else {})
    if address is None:
        raise PanthootError(
            f"{out} holds no fleet yet; give the address at which stations will reach the broker with --broker"
        )
    if (out / "stations").exists() or (out / "broker").exists():
        raise PanthootError(f"{out} holds a fleet but not its {STATE}; restore that file, or give a new --out")
    key = authority.new_key()
    certificate = authority.authority_certificate(key)
    return Secrets(
        broker=address.address, authority_key=key, authority_certificate=certificate, server_key=authority.new_key()
    )


def _write_broker(folder: Path, state: Secrets) -> None:
    host, port = BrokerSettings(broker=state.broker).endpoint
    templates = files(__package__)
    _write(
        folder / "panthoot.conf",
        (templates / "mosquitto.conf").read_text("utf-8").replace("listener 8883", f"listener {port}"),
    )
    _write(folder / "acl", (templates / "acl").read_text("utf-8"))
    _write(folder / "passwords", "".join(f"{name}:{_hashed(password)}\n" for name, password in state.passwords.items()))
    _write(folder / "server.key", state.server_key)
    _write(folder / "server.crt", authority.server_certificate(state.authority_key, state.server_key, host))


def _write_hub(folder: Path, entries: Sequence[Entry], state: Secrets) -> None:
    """hub.yaml is written once, since people add their notifications to it."""
    _write(folder / "signing.key", state.signing_key)
    if entries:
        rows = [{"name": entry.name, "place": entry.place} | entry.settings for entry in entries]
        write_rows(rows, ("name", "place", "latitude", "longitude", "timezone"), "csv", table := io.StringIO())
        _write(folder / "places.csv", table.getvalue())
    if not (path := folder / "hub.yaml").exists():
        _write_login(folder, "hub", state, {"signing_key": "signing.key", "places": "places.csv"})
    elif state.broker not in read_text(path, limit_mb=LIMIT_MB):
        log.warning("%s is left as it is: its broker is not %s", path, state.broker)


def _write_station(folder: Path, entry: Entry, state: Secrets) -> None:
    names = [f"model-{model.id}.onnx" for model in entry.models]
    for stale in (path for path in folder.glob("model-*.onnx") if path.name not in names):
        stale.unlink()
    for name, model in zip(names, entry.models, strict=True):
        _write(folder / name, model.content)
    _write_login(
        folder,
        entry.name,
        state,
        {"station": entry.name, "models": names, "command_key": SigningKey(state.signing_key).public} | entry.settings,
        "station",
    )


def _write_login(folder: Path, name: str, state: Secrets, more: dict[str, Any], stem: str | None = None) -> None:
    login = {"broker": state.broker, "username": name, "password": state.passwords[name], "ca_file": "ca.crt"}
    _write(folder / "ca.crt", state.authority_certificate)
    _write(folder / f"{stem or name}.yaml", yaml.safe_dump(more | login, sort_keys=False, allow_unicode=True))


def _hashed(password: str) -> str:
    """As `mosquitto_passwd` does. The passwords are random, so few rounds are enough."""
    salt, rounds = secrets.token_bytes(12), 101
    parts = (salt, hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds))
    return f"$7${rounds}$" + "$".join(base64.b64encode(part).decode() for part in parts)


def _write(path: Path, content: str | bytes) -> None:
    """For its owner's eyes only."""
    write_durably(path, content.encode() if isinstance(content, str) else content, 0o600)

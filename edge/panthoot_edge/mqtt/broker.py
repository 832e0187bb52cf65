"""Where the broker is, and how to prove who is calling."""

import ssl
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record

PORTS = {"mqtt": 1883, "mqtts": 8883}


class BrokerSettings(Record):
    broker: str = Field(default="mqtt://localhost:1883", repr=False)
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @field_validator("broker")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        text = text if "://" in text else f"mqtt://{text}"
        try:
            url = urlsplit(text)
            if url.scheme in PORTS and url.hostname and url.port != 0 and not (url.path.strip("/") or url.fragment):
                url.hostname.encode("idna")
                return text
        except ValueError:
            pass
        # The value is not repeated: it may hold a password.
        raise ValueError("write it as mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("ca_file and cert_file are for TLS, but the broker's address does not start with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password and not self.login:
            raise ValueError("a password needs a username")
        return self

    @property
    def _url(self) -> SplitResult:
        return urlsplit(self.broker)

    @property
    def uses_tls(self) -> bool:
        return self._url.scheme == "mqtts"

    @property
    def endpoint(self) -> tuple[str, int]:
        return str(self._url.hostname), self._url.port or PORTS[self._url.scheme]

    @property
    def address(self) -> str:
        """For logs: without the login."""
        return f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}"

    @property
    def login(self) -> tuple[str, str | None] | None:
        username = self.username or unquote(self._url.username or "")
        password = self.password.get_secret_value() if self.password else unquote(self._url.password or "")
        return (username, password or None) if username else None

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.uses_tls:
            return None
        path = self.ca_file
        try:
            context = ssl.create_default_context(cafile=path)
            if path := self.cert_file:
                context.load_cert_chain(path, self.key_file, password="")
        except OSError as error:
            cause = "not a PEM certificate with its own, unencrypted key" if isinstance(error, ssl.SSLError) else None
            raise PanthootError(f"cannot use {path}: {cause or error.strerror}") from None
        return context

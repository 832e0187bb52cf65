"""A stream's address. Its login, its path and its query may each hold a secret, so only its host is ever shown."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote

from panthoot_edge.common.errors import PanthootError

SCHEMES = ("rtsp", "rtsps", "http", "https")
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d{0,5})?(?=[/?#]|$)")
_LOOKS_LIKE_ONE = re.compile(r"://|^\s*(?:rtsp|http)s?:|^[^/]*:.*@", re.IGNORECASE | re.DOTALL)


def is_address(name: str) -> bool:
    """Also one that is mistyped, which must not be named in an error as a missing file or microphone."""
    return bool(_LOOKS_LIKE_ONE.search(name))


@dataclass(frozen=True)
class Address:
    scheme: str
    url: str = field(repr=False)
    host: str | None
    """None if a later `@` leaves it open whether the host is really a part of the password."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}" if self.host else f"the {self.scheme.upper()} stream"


def read_address(text: str) -> Address:
    """As a browser would. Where that gives no host, the password is taken to hold `/`, `?` or `#` as they are."""
    scheme, _, rest = text.strip().partition("://")
    if (scheme := scheme.lower()) not in SCHEMES:
        raise PanthootError(f"a stream's address must start with {', '.join(f'{s}://' for s in SCHEMES)}")
    authority = re.split(r"[/?#]", rest)[0]
    later = [sign.end() for sign in re.finditer("@", rest) if sign.start() > len(authority)]
    for start in (authority.rfind("@") + 1, *reversed(later)):
        if rest.isprintable() and (host := _HOST.match(rest, start)):
            login = quote(rest[: start - 1], safe="%:!$&'()*+,;=") + "@" if start else ""
            is_certain = later in ([], [start])
            return Address(scheme, f"{scheme}://{login}{rest[start:]}", host[0] if is_certain else None)
    raise PanthootError(f"a stream's address must have the form {scheme}://USER:PASSWORD@HOST:PORT/PATH")

"""A fleet's own certificate authority, and the broker's certificate."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

# A Raspberry Pi boots in the past, and must be able to call home before its clock is set.
VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
VALID_FOR = timedelta(days=20 * 365)
_AUTHORITY = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Panthoot fleet authority")])
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def authority_certificate(key: str) -> str:
    return _sign(key, key, _AUTHORITY, [x509.BasicConstraints(ca=True, path_length=0), _SIGNS_CERTIFICATES])


def server_certificate(authority_key: str, key: str, host: str, valid_from: datetime = VALID_FROM) -> str:
    """For the host, and for a hub on the broker's own machine."""
    names = x509.SubjectAlternativeName([_name(name) for name in dict.fromkeys([host, "localhost", "127.0.0.1"])])
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Panthoot broker")])
    return _sign(
        authority_key, key, subject, [names, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])], valid_from
    )


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _sign(
    authority_key: str,
    key: str,
    subject: x509.Name,
    extensions: list[x509.ExtensionType],
    valid_from: datetime = VALID_FROM,
) -> str:
    signer, own = (serialization.load_pem_private_key(pem.encode(), None) for pem in (authority_key, key))
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    assert isinstance(own, ec.EllipticCurvePrivateKey)
    builder = x509.CertificateBuilder(
        _AUTHORITY, subject, own.public_key(), x509.random_serial_number(), valid_from, datetime.now(UTC) + VALID_FOR
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(own.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ]
    for extension in [*extensions, *identifiers]:
        builder = builder.add_extension(
            extension, critical=isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        )
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

"""Java's trust stores and key stores, as the PEM that OpenSSL reads.

A store's form is told from its content, since Java too reads PKCS#12 under the type JKS.
"""

import os
import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

from kcli.common.errors import ConfigError
from kcli.common.text import read_text

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.serialization.pkcs12 import PKCS12KeyAndCertificates

_MAX_BYTES = 16 * 1024 * 1024
_JKS_MARKS = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce")
# A sequence with a long or an open length, which no text starts with.
_DER_STARTS = tuple(b"0" + bytes([length]) for length in range(0x80, 0x84))
_BLOCK = r"-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \1-----"


class Identity(NamedTuple):
    """A private key and its certificates, with the password that the key is under."""

    pem: str
    password: str


def read_certificates(path: str, password: str) -> str:
    if (data := _read_binary(path, "ssl.truststore")) is None:
        return pem_blocks(read_text(path), "CERTIFICATE", path)
    return _certificates(_open_pkcs12(data, password, path, "ssl.truststore"), path)


def read_identity(path: str, store_password: str, key_password: str) -> Identity:
    if (data := _read_binary(path, "ssl.keystore")) is None:
        text = read_text(path)
        pem = pem_blocks(text, "PRIVATE KEY", path) + pem_blocks(text, "CERTIFICATE", path)
        return Identity(pem, key_password or store_password)
    from cryptography.hazmat.primitives import serialization

    store = _open_pkcs12(data, store_password or key_password, path, "ssl.keystore")
    if store.key is None:
        raise ConfigError(f"{path} has no private key, so it cannot be ssl.keystore.location.")
    # OpenSSL takes a key only from a file, so that file gets a password that is kept nowhere.
    password = os.urandom(16).hex()
    key = store.key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(password.encode()),
    )
    return Identity(key.decode() + _certificates(store, path), password)


def pem_blocks(text: str, kind: str, source: str) -> str:
    """The blocks of one kind, with the line breaks that a properties file takes out put back."""
    blocks = []
    for label, body in re.findall(_BLOCK, text, re.DOTALL):
        if label.endswith(kind):
            # The older form of an encrypted key has headers, whose lines must stay as they are.
            lines = [body.strip()] if ":" in body else re.findall(".{1,64}", "".join(body.split()))
            blocks += [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]
    if not blocks:
        raise ConfigError(f"{source} has no {kind.lower()} in PEM form.")
    return "\n".join(blocks) + "\n"


def _read_binary(path: str, prefix: str) -> bytes | None:
    """Return a PKCS#12 store's bytes, or None for text."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            data = file.read(_MAX_BYTES)
    except OSError as error:
        raise ConfigError(f"Cannot read {prefix}.location, {path}: {error.strerror}.") from None
    if data.startswith(_JKS_MARKS):
        raise ConfigError(
            f"{path} is in Java's own JKS form; kcli reads PKCS#12 and PEM.",
            hint="Convert it: keytool -importkeystore -srckeystore FILE.jks "
            "-destkeystore FILE.p12 -deststoretype PKCS12",
        )
    return data if data.startswith(_DER_STARTS) else None


def _open_pkcs12(data: bytes, password: str, path: str, prefix: str) -> "PKCS12KeyAndCertificates":
    from cryptography.hazmat.primitives.serialization import pkcs12

    try:
        with warnings.catch_warnings(action="ignore"):  # Of encodings that it reads all the same.
            return pkcs12.load_pkcs12(data, password.encode(errors="surrogateescape") or None)
    except ValueError:
        cause = f"{prefix}.password is {'wrong' if password else 'missing'}"
        raise ConfigError(f"Cannot open {path}: {cause}, or it is not PKCS#12.") from None


def _certificates(store: "PKCS12KeyAndCertificates", path: str) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding

    if not (entries := [entry for entry in (store.cert, *store.additional_certs) if entry]):
        raise ConfigError(f"{path} has no certificate.")
    return "".join(entry.certificate.public_bytes(Encoding.PEM).decode() for entry in entries)

"""TLS, from the properties of Kafka's Java clients."""

import contextlib
import socket
import ssl
from collections.abc import Sequence
from typing import Any, Protocol

from kcli.client.errors import SecurityError
from kcli.client.types import Address
from kcli.common.errors import ConfigError
from kcli.security import key_stores

_RECORD_BYTES = 16 * 1024
_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
_NAME_MISMATCHES = (62, 64)  # OpenSSL's codes, for a host name and for an IP address.


class TlsSettings(Protocol):
    """The `ssl.*` properties of `ClientSettings`."""

    ssl_enabled_protocols: tuple[str, ...]
    ssl_endpoint_identification: str
    ssl_key: str
    ssl_key_chain: str
    ssl_key_password: str
    ssl_keystore_location: str
    ssl_keystore_password: str
    ssl_protocol: str
    ssl_truststore_certificates: str
    ssl_truststore_location: str
    ssl_truststore_password: str


class Tls:
    """What a client trusts, and who it is. Raises ConfigError."""

    def __init__(self, settings: TlsSettings) -> None:
        self._context = context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = bool(settings.ssl_endpoint_identification)
        # As in Java, any certificate in the trust store is trusted, not only a root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.minimum_version, context.maximum_version = _versions(settings)
        if (trusted := _trusted(settings)) is None:
            context.load_default_certs()
        else:
            try:
                context.load_verify_locations(cadata=trusted)
            except (ssl.SSLError, TypeError):
                raise ConfigError("The trust store has a damaged certificate.") from None
        if identity := _identity(settings):
            _load_identity(context, identity)

    def wrap(self, sock: socket.socket, address: Address) -> "TlsSocket":
        """Take over a connected, non-blocking socket. It keeps its descriptor."""
        wrapped = self._context.wrap_socket(
            sock, server_hostname=address.host, do_handshake_on_connect=False
        )
        return TlsSocket(wrapped, address)


class TlsSocket:
    """As much of a non-blocking socket as a connection uses. A refusal is a SecurityError.

    It can hold bytes that `select` does not see, until `recv_into` raises BlockingIOError.
    """

    def __init__(self, sock: ssl.SSLSocket, address: Address) -> None:
        self._socket, self._address = sock, address
        self._has_heard = False
        self.fileno, self.close, self.getpeername = sock.fileno, sock.close, sock.getpeername

    def shake_hands(self) -> str | None:
        """Go on with the handshake. Return "read" or "write" if it has to wait for that."""
        try:
            self._socket.do_handshake()
        except ssl.SSLWantReadError:
            return "read"
        except ssl.SSLWantWriteError:
            return "write"
        except (ssl.SSLEOFError, ConnectionError) as error:
            raise OSError(
                "it hung up in the handshake, so that port may not use encryption"
            ) from error
        except ssl.SSLError as error:
            raise self._refusal(error) from None
        return None

    def recv_into(self, buffer: memoryview) -> int:
        try:
            count = self._socket.recv_into(buffer)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            raise BlockingIOError from None
        except ssl.SSLError as error:
            # In TLS 1.3, a broker refuses our certificate after we think the handshake done.
            if not self._has_heard and "ALERT" in (error.reason or ""):
                raise self._refusal(error) from None
            raise
        self._has_heard = True
        return count

    def sendmsg(self, buffers: Sequence[Any]) -> int:
        """Send up to one record. Given the same buffers it tries the same bytes, as TLS needs."""
        record = bytearray()
        for buffer in buffers:
            record += memoryview(buffer)[: _RECORD_BYTES - len(record)]
            if len(record) == _RECORD_BYTES:
                break
        try:
            return self._socket.send(record)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            raise BlockingIOError from None
        except OSError:
            if not self._has_heard:
                # The broker may have said why before it hung up. That raises a SecurityError.
                with contextlib.suppress(OSError):
                    self.recv_into(memoryview(bytearray(1)))
            raise

    def _refusal(self, error: ssl.SSLError) -> SecurityError:
        if isinstance(error, ssl.SSLCertVerificationError):
            hint = "Give the certificate of its authority in ssl.truststore.location."
            if error.verify_code in _NAME_MISMATCHES:
                hint = "Connect by a name that the certificate has."
            cause = error.verify_message.rstrip(".")
            message = f"The certificate of the broker at {self._address} is not trusted: {cause}."
            return SecurityError(message, hint=hint)
        cause = (error.reason or "unknown error").lower().replace("_", " ")
        hint = "Check the port, security.protocol and ssl.enabled.protocols."
        if any(word in cause for word in ("certificate", "unknown ca", "handshake failure")):
            hint = "It may want a client certificate that it trusts, from ssl.keystore.location."
        return SecurityError(f"TLS with the broker at {self._address} failed: {cause}.", hint=hint)


def _versions(settings: TlsSettings) -> tuple[ssl.TLSVersion, ssl.TLSVersion]:
    newest = _VERSIONS.get(settings.ssl_protocol, ssl.TLSVersion.TLSv1_3)
    enabled = settings.ssl_enabled_protocols or _VERSIONS
    usable = [
        version for name, version in _VERSIONS.items() if name in enabled and version <= newest
    ]
    if not usable:
        raise ConfigError("ssl.enabled.protocols and ssl.protocol must allow TLSv1.2 or TLSv1.3.")
    return min(usable), max(usable)


def _trusted(settings: TlsSettings) -> str | None:
    path, inline = settings.ssl_truststore_location, settings.ssl_truststore_certificates
    if path and inline:
        raise ConfigError(
            "Give only one of ssl.truststore.location and ssl.truststore.certificates."
        )
    if inline:
        return key_stores.pem_blocks(inline, "CERTIFICATE", "ssl.truststore.certificates")
    return key_stores.read_certificates(path, settings.ssl_truststore_password) if path else None


def _identity(settings: TlsSettings) -> key_stores.Identity | None:
    path, key, chain = settings.ssl_keystore_location, settings.ssl_key, settings.ssl_key_chain
    if path and (key or chain):
        raise ConfigError("Give only one of ssl.keystore.location and ssl.keystore.key.")
    if path:
        return key_stores.read_identity(
            path, settings.ssl_keystore_password, settings.ssl_key_password
        )
    if not key and not chain:
        return None
    pem = key_stores.pem_blocks(key, "PRIVATE KEY", "ssl.keystore.key")
    pem += key_stores.pem_blocks(chain, "CERTIFICATE", "ssl.keystore.certificate.chain")
    return key_stores.Identity(pem, settings.ssl_key_password)


def _load_identity(context: ssl.SSLContext, identity: key_stores.Identity) -> None:
    import tempfile

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:  # Only its owner can read it.
        file.write(identity.pem)
        file.flush()
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(file.name, password=lambda: identity.password)
        except (ssl.SSLError, ValueError) as error:
            cause = "ssl.key.password is wrong or missing, or the key is damaged"
            if "MISMATCH" in str(error):
                cause = "it does not belong to the first certificate"
            raise ConfigError(f"Cannot use the key store's private key: {cause}.") from None

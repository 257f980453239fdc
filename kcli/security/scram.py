"""SCRAM, as in RFC 5802. Kafka hashes a password as it is, with none of the RFC's normalising."""

import hashlib
import hmac
import os
from base64 import b64decode, b64encode
from collections.abc import Callable

MIN_ITERATIONS, MAX_ITERATIONS = 4096, 16_384
# Kafka's own limit is the lower one; other brokers allow more.
_MOST_ITERATIONS_ASKED = 1_000_000
_HASHES = {"SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512"}


def salt_password(mechanism: str, password: str, salt: bytes, iterations: int) -> bytes:
    secret = password.encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac(_HASHES[mechanism], secret, salt, iterations)


def exchange(
    ask: Callable[[bytes], bytes], mechanism: str, user: str, password: str, *, is_token: bool
) -> None:
    """Prove the password, and make the broker prove that it knows it too. Raises ValueError."""
    digest = _HASHES[mechanism]
    nonce = os.urandom(24).hex().encode()
    name = user.replace("=", "=3D").replace(",", "=2C").encode(errors="surrogateescape")
    first = b"n=%s,r=%s" % (name, nonce) + (b",tokenauth=true" if is_token else b"")
    challenge = ask(b"n,," + first)
    fields = _fields(challenge)
    if not fields.get(b"r", b"").startswith(nonce) or not fields.get(b"i", b"").isdigit():
        raise ValueError("the broker's challenge does not answer ours")
    if not MIN_ITERATIONS <= (iterations := int(fields[b"i"])) <= _MOST_ITERATIONS_ASKED:
        raise ValueError(f"the broker asks for {iterations} iterations")
    salted = salt_password(mechanism, password, b64decode(fields.get(b"s", b"")), iterations)
    final = b"c=biws,r=" + fields[b"r"]
    transcript = b",".join((first, challenge, final))
    client_key = hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
    proof = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
    verdict = _fields(ask(final + b",p=" + b64encode(proof)))
    expected = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
    if not hmac.compare_digest(verdict.get(b"v", b""), b64encode(expected)):
        raise ValueError("the broker could not prove that it knows the password")


def _fields(message: bytes) -> dict[bytes, bytes]:
    return {part[:1]: part[2:] for part in message.split(b",")}

"""An authority and its certificates, made afresh, in each form that Java users have."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

SECRET = "s3cret-0f-the-store"
PEM = serialization.Encoding.PEM


def issue(name, issuer=None):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signer, issuer_name = (issuer[0], issuer[1].subject) if issuer else (key, subject)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    builder = builder.add_extension(x509.BasicConstraints(not issuer, None), critical=True)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return key, builder.sign(signer, hashes.SHA256())


def write_certificates(folder):
    """`localhost` and `client` are signed by `ca`; `stranger` is signed by itself."""
    authority = issue("ca")
    pairs = {"ca": authority, "stranger": issue("stranger")}
    pairs |= {name: issue(name, authority) for name in ("localhost", "client")}
    locked = serialization.BestAvailableEncryption(SECRET.encode())
    for name, (key, certificate) in pairs.items():
        public = certificate.public_bytes(PEM)
        (folder / f"{name}.crt").write_bytes(public)
        for suffix, lock in (("pem", serialization.NoEncryption()), ("locked.pem", locked)):
            private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock)
            (folder / f"{name}.{suffix}").write_bytes(private + public)
        store = pkcs12.serialize_key_and_certificates(b"key", key, certificate, None, locked)
        (folder / f"{name}.p12").write_bytes(store)
    return folder


def jaas(user, password, module="scram.ScramLoginModule"):
    quoted = password.replace("\\", "\\\\").replace('"', '\\"')
    options = f'username="{user}" password="{quoted}"'
    return f"org.apache.kafka.common.security.{module} required {options};"

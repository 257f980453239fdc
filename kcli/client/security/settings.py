"""The properties that say how a client's connections are secured."""

from kcli.config.settings import Settings, password, string, strings

_STORES = ("PKCS12", "PEM", "JKS")


class SecuritySettings(Settings):
    security_protocol = string(
        "security.protocol",
        "PLAINTEXT",
        "How to talk to brokers.",
        choices=("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
        any_case=True,
    )
    sasl_mechanism = string("sasl.mechanism", "GSSAPI", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")
    sasl_jaas_config = password("sasl.jaas.config", "A login module, with a username and password.")
    ssl_truststore_location = string(
        "ssl.truststore.location", "", "A file of the certificates to trust."
    )
    ssl_truststore_password = password("ssl.truststore.password", "Its password.")
    ssl_truststore_type = string(
        "ssl.truststore.type",
        "",
        "The file's content overrules it.",
        choices=_STORES,
        any_case=True,
    )
    ssl_truststore_certificates = password(
        "ssl.truststore.certificates", "Those certificates, as PEM."
    )
    ssl_keystore_location = string(
        "ssl.keystore.location", "", "A file of our key and certificates."
    )
    ssl_keystore_password = password("ssl.keystore.password", "Its password.")
    ssl_keystore_type = string(
        "ssl.keystore.type", "", "The file's content overrules it.", choices=_STORES, any_case=True
    )
    ssl_key = password("ssl.keystore.key", "Our private key, as PEM.")
    ssl_key_chain = password("ssl.keystore.certificate.chain", "Our certificates, as PEM.")
    ssl_key_password = password("ssl.key.password", "The password of the private key.")
    ssl_endpoint_identification = string(
        "ssl.endpoint.identification.algorithm",
        "https",
        "Empty, to take a trusted certificate whatever host it names.",
        choices=("https", ""),
        any_case=True,
    )
    ssl_protocol = string("ssl.protocol", "TLSv1.3", "The newest version of TLS to use.")
    ssl_enabled_protocols = strings("ssl.enabled.protocols", (), "The versions of TLS to allow.")

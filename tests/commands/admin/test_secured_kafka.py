"""Our clients against an Apache Kafka broker with TLS and SASL listeners."""

import contextlib
import os
import socket
import subprocess
import time

import pytest

from kcli import Admin, Consumer, KcliError, Producer
from kcli.config.properties import format_properties
from tests.commands.admin.certificates import SECRET, jaas, write_certificates
from tests.commands.admin.support import Tools
from tests.support.clusters import REFERENCE
from tests.support.tools import environment, require, run, wait_for

pytestmark = pytest.mark.slow
PROTOCOLS = {"OPEN": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "TLS": "SSL", "MUTUAL": "SSL"}
PROTOCOLS |= {"LOGIN": "SASL_PLAINTEXT", "BOTH": "SASL_SSL"}
JVM = {"KAFKA_HEAP_OPTS": "-Xmx400M"}
ODD_PASSWORD = 'p"ä\\ss= ;wordⅨ'
SESSION_S = 3


def free_addresses():
    with contextlib.ExitStack() as stack:
        held = {n: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for n in PROTOCOLS}
        return {name: f"localhost:{sock.getsockname()[1]}" for name, sock in held.items()}


def broker_properties(folder, addresses):
    module = "org.apache.kafka.common.security.{}LoginModule required {};"
    properties = {
        "node.id": "1",
        "process.roles": "broker,controller",
        "log.dirs": str(folder / "data"),
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": ",".join(map(":".join, PROTOCOLS.items())),
        "inter.broker.listener.name": "OPEN",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
        "offsets.topic.replication.factor": "1",
        "offsets.topic.num.partitions": "1",
        "group.initial.rebalance.delay.ms": "0",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "localhost.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.crt"),
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
        "listener.name.login.plain.connections.max.reauth.ms": str(SESSION_S * 1000),
    }
    for listener in ("login", "both"):
        key = f"listener.name.{listener}.{{}}.sasl.jaas.config"
        properties[key.format("plain")] = module.format("plain.Plain", f'user_ann="{SECRET}"')
        for bits in (256, 512):
            properties[key.format(f"scram-sha-{bits}")] = module.format("scram.Scram", "")
    return properties


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """The addresses of the listeners, and the folder of certificates."""
    require("java", "mvn", "keytool")
    folder = write_certificates(tmp_path_factory.mktemp("secured"))
    tools, addresses = (
        run(*REFERENCE, "home", timeout=170).stdout.strip() + "/bin",
        free_addresses(),
    )
    file = folder / "broker.properties"
    file.write_text(format_properties(broker_properties(folder, addresses)))
    run(f"{tools}/kafka-storage", "format", "-t", "A" * 21 + "g", "-c", file, env=JVM)
    command = [f"{tools}/kafka-server-start", file]
    with (folder / "broker.log").open("w") as log:
        broker = subprocess.Popen(command, stdout=log, stderr=log, env=environment(**JVM))
    try:
        store = ("-keystore", folder / "trust.p12", "-storepass", SECRET, "-storetype", "PKCS12")
        run("keytool", "-importcert", "-noprompt", "-file", folder / "ca.crt", *store)
        wait_for(
            lambda: broker.poll() or "Kafka Server started" in (folder / "broker.log").read_text(),
            150,
        )
        assert broker.poll() is None, (folder / "broker.log").read_text()[-3000:]
        with Admin({"bootstrap.servers": addresses["OPEN"]}) as admin:
            admin.credentials.set("b=o,b", "SCRAM-SHA-512", ODD_PASSWORD)
        alter = ("--alter", "--user", "cy", "--add-config")
        Tools(addresses["OPEN"]).run(
            "configs", *alter, f"SCRAM-SHA-256=[iterations=8192,password={SECRET}]"
        )
        yield addresses, folder
    finally:
        broker.kill()
        broker.wait()


def client(kafka, listener, mechanism=None, user=None, password=SECRET, key=None):
    addresses, folder = kafka
    properties = {
        "bootstrap.servers": addresses[listener],
        "security.protocol": PROTOCOLS[listener],
    }
    if "SSL" in PROTOCOLS[listener]:
        properties["ssl.truststore.location"] = str(folder / "trust.p12")
        properties["ssl.truststore.password"] = SECRET
    if key:
        properties |= {"ssl.keystore.location": str(folder / key), "ssl.keystore.password": SECRET}
    if mechanism:
        properties |= {"sasl.mechanism": mechanism, "sasl.jaas.config": jaas(user, password)}
    return properties


@pytest.mark.parametrize(
    "how",
    [
        ("TLS",),
        ("MUTUAL", None, None, None, "client.p12"),
        ("MUTUAL", None, None, None, "client.pem"),
        ("LOGIN", "PLAIN", "ann"),
        ("LOGIN", "SCRAM-SHA-256", "cy"),
        ("BOTH", "SCRAM-SHA-512", "b=o,b", ODD_PASSWORD),
    ],
    ids=lambda how: "-".join(filter(None, (*how[:2], *how[4:]))),
)
def test_records_make_the_round_trip(kafka, how, topic, group):
    properties = client(kafka, *how)
    values = [os.urandom(size) for size in [3, 900_000, 20_000] * 8]
    with Admin(properties) as admin:
        admin.topics.create(topic, partitions=1)
    with Producer(properties) as producer:
        deliveries = [producer.send(topic, value=value) for value in values]
    assert [delivery.result().offset for delivery in deliveries] == list(range(len(values)))
    read = []
    with Consumer(properties | {"group.id": group, "auto.offset.reset": "earliest"}) as consumer:
        consumer.subscribe([topic])
        wait_for(lambda: read.extend(consumer.poll(1)) or len(read) == len(values), 60)
    assert [record.value for record in read] == values


def test_the_tools_read_a_java_users_file(kafka, topic, tmp_path):
    addresses, folder = kafka
    (tmp_path / "client.properties").write_text(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\n"
        "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\n"
        f"    username='cy' \\\n    password=\"{SECRET}\";\n"
        f"ssl.truststore.location={folder}/trust.p12\nssl.truststore.password={SECRET}\n"
    )
    tools, env = Tools(addresses["BOTH"]), {"KCLI_COMMAND_CONFIG": f"{tmp_path}/client.properties"}
    assert tools.run("console-producer", "--topic", topic, input="a\n", env=env).stderr == ""
    reading = ("--topic", topic, "--from-beginning", "--max-messages", 1)
    assert tools.run("console-consumer", *reading, env=env).stdout == "a\n"
    assert tools.run("configs", "--describe", "--user", "cy", env=env).stdout == (
        "SCRAM credential configs for user-principal 'cy' are SCRAM-SHA-256=iterations=8192\n"
    )


def test_a_refusal_is_final_and_names_its_cause(kafka, topic):
    without_login = {"bootstrap.servers": kafka[0]["LOGIN"]}
    for properties, cause in (
        (client(kafka, "LOGIN", "PLAIN", "ann", SECRET + "x"), "Cannot log in .* as 'ann'"),
        (client(kafka, "BOTH", "SCRAM-SHA-256", "cy", SECRET + "x"), "Cannot log in"),
        (client(kafka, "LOGIN", "SCRAM-SHA-512", "cy"), "does not take SCRAM-SHA-512"),
        (client(kafka, "MUTUAL"), "certificate"),
        (client(kafka, "MUTUAL", key="stranger.p12"), "certificate"),
        (without_login, "needs a SASL login: "),
        (without_login | {"security.protocol": "SSL"}, "may not use encryption"),
        ({"bootstrap.servers": kafka[0]["TLS"]}, "needs TLS"),
    ):
        for kind, use in (
            (Admin, lambda admin: admin.topics.find()),
            (Producer, lambda producer: producer.send(topic, value=b"").result()),
            (Consumer, lambda consumer: consumer.subscribe([topic]) or consumer.poll(20)),
        ):
            own = {"group.id": "g"} if kind is Consumer else {}
            with pytest.raises(KcliError, match=cause) as caught, kind(properties | own) as opened:
                use(opened)
            assert SECRET not in str(caught.value) and "Gave up" not in str(caught.value)


def test_a_session_is_renewed_on_the_same_connection(kafka):
    with Admin(client(kafka, "LOGIN", "PLAIN", "ann")) as admin:
        connection = admin.session.brokers.any_connection()
        until = time.monotonic() + SESSION_S * 1.5
        wait_for(lambda: admin.cluster.describe() and time.monotonic() > until)
        assert not connection.closed


def test_a_producer_that_is_never_idle_renews_its_session_too(kafka, topic):
    properties = {
        "acks": 1,
        "retries": 0,
        "batch.size": 0,
        "max.request.size": 100,
        "buffer.memory": 50_000,
    }
    with Producer(client(kafka, "LOGIN", "PLAIN", "ann") | properties) as producer:
        with Admin(client(kafka, "LOGIN", "PLAIN", "ann")) as admin:
            admin.topics.create(topic, partitions=20)
            admin.offsets.all_at(producer.partitions_for(topic), "latest")
        until = time.monotonic() + SESSION_S * 1.5
        while time.monotonic() < until:
            producer.send(topic, b"v")
    assert producer.metrics()["record-error-total"] == 0

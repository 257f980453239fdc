"""A disk that takes `Orders` and `orders` for one name, as macOS's does by default."""

import subprocess
import sys

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.replication.traffic import read_all, write
from tests.reliability.support import connect
from tests.support.tools import require, run, unavailable


@pytest.fixture
def caseless_disk(tmp_path):
    if sys.platform != "linux":
        unavailable("the disk is made with Linux's tools")
    require("mkfs.exfat", "mount.exfat-fuse")
    image, folder = tmp_path / "disk.img", tmp_path / "disk"
    folder.mkdir()
    with image.open("wb") as file:
        file.truncate(32 * 2**20)
    run("mkfs.exfat", image)
    if run("mount", "-t", "exfat-fuse", "-o", "loop", image, folder, status=None).returncode:
        unavailable("mount cannot attach an image for this user")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_name_that_differs_only_in_case_is_refused_there(caseless_disk, new_cluster):
    cluster = new_cluster(settings={"log.dirs": caseless_disk / "data"})
    assert write(cluster.bootstrap, "orders", b"kept") == [None]
    create = ["kafka-topics", "--bootstrap-server", cluster.bootstrap, "--create", "--topic"]
    assert "'Orders' collides with 'orders'" in run(*create, "Orders", status=1).stderr
    with connect(cluster) as broker:
        for name in ("__Consumer_Offsets", "__CLUSTER_METADATA"):
            assert broker.try_create(name).error_code == ErrorCode.invalid_topic_exception
        both = [{"name": name, "num_partitions": 1, "replication_factor": 1} for name in "aA"]
        first, second = broker.call("create_topics", topics=both, timeout=30).topics
        assert (first.error_code, second.error_code) == (0, ErrorCode.invalid_topic_exception)
    produce = ["kafka-console-producer", "--bootstrap-server", cluster.bootstrap]
    assert "ORDERS" in run(*produce, "--topic", "ORDERS", input="lost\n", status=1).stderr
    assert read_all(cluster.bootstrap, "orders") == [[b"kept"]]


@pytest.mark.skipif(sys.platform == "darwin", reason="the disk may ignore case")
def test_such_names_are_two_topics_on_other_disks_as_in_kafka(bootstrap, topic):
    for name in (topic, topic.upper()):
        assert write(bootstrap, name, name.encode()) == [None]
    for name in (topic, topic.upper()):
        assert read_all(bootstrap, name) == [[name.encode()]]

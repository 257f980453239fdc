"""Real processes, real signals, and clients that we did not write."""

from confluent_kafka import Consumer, TopicPartition

from tests.broker.replication.traffic import Traffic, create, describe
from tests.support.tools import wait_for


def saved_offsets(cluster, topic, partitions):
    consumer = Consumer({"bootstrap.servers": cluster.bootstrap, "group.id": topic, "log_level": 0})
    saved = consumer.committed([TopicPartition(topic, index) for index in range(partitions)], 30)
    consumer.close()
    return [each.offset for each in saved]


def wait_until_in_sync(cluster, topic):
    wait_for(lambda: all(isr == [1, 2, 3] for _, isr in describe(cluster.bootstrap, topic)), 60)


def test_a_killed_broker_loses_no_acknowledged_record_and_no_committed_offset(new_cluster, topic):
    cluster = new_cluster()
    create(cluster, topic, "--partitions", 3)
    with Traffic(cluster.bootstrap, topic, 3) as traffic:
        for _ in range(3):
            traffic.wait_for_progress()
            cluster.kill()
            committed = list(traffic.committed)
            cluster.start()
            saved = saved_offsets(cluster, topic, 3)
            assert all(now >= before for now, before in zip(saved, committed, strict=True))
        traffic.wait_for_progress()
        traffic.verify()


def test_brokers_are_killed_paused_and_restarted(new_cluster, topic):
    cluster = new_cluster(brokers=3)
    create(cluster, topic, "--partitions", 3, "--config", "min.insync.replicas=2")
    with Traffic(cluster.bootstrap, topic, 3) as traffic:
        traffic.wait_for_progress()
        for node, fault in enumerate((cluster.kill, cluster.pause, cluster.stop), 1):
            fault(node)
            traffic.wait_for_progress()
            cluster.resume(node) if fault == cluster.pause else cluster.start(node=node)
            wait_until_in_sync(cluster, topic)
        cluster.kill()
        cluster.start()
        traffic.wait_for_progress()
        traffic.verify()


def test_controllers_are_killed_and_paused_while_leaders_die(new_cluster, topic):
    cluster = new_cluster(brokers=3, controllers=3)
    create(cluster, topic, "--partitions", 3)
    with Traffic(cluster.bootstrap, topic, 3) as traffic:
        traffic.wait_for_progress()
        for broker, fault in enumerate((cluster.kill, cluster.pause), 1):
            active = cluster.status()["controller_id"]
            fault(active)
            cluster.kill(broker)
            traffic.wait_for_progress()
            cluster.resume(active) if fault == cluster.pause else cluster.start(node=active)
            cluster.start(node=broker)
            wait_until_in_sync(cluster, topic)
        traffic.verify()


def test_three_replicas_serve_with_two_brokers_dead(new_cluster, topic):
    cluster = new_cluster(brokers=3)
    create(cluster, topic, "--partitions", 3)
    with Traffic(cluster.bootstrap, topic, 3) as traffic:
        traffic.wait_for_progress()
        cluster.kill(1)
        cluster.kill(2)
        traffic.wait_for_progress()
        cluster.kill(3)
        cluster.start(node=3)
        traffic.wait_for_progress()
        traffic.verify()

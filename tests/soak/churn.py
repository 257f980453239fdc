"""Topics, groups and producers that come and go."""

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.soak.clients import (
    PARTITIONS,
    PATIENCE_S,
    Worker,
    consumer,
    insist,
    read_whole,
    settings,
)
from tests.support.tools import wait_for

TIMEOUTS = {"request_timeout": 10}


def until_done(request, name, done_already):
    """An attempt that failed may have taken effect, which the next one then reports."""

    def attempt():
        try:
            request()[name].result()
        except KafkaException as failure:
            if failure.args[0].code() != done_already:
                raise

    insist(attempt)


def create(admin, name, configs):
    topic = NewTopic(name, len(PARTITIONS), 3, config={k: str(v) for k, v in configs.items()})
    until_done(
        lambda: admin.create_topics([topic], **TIMEOUTS), name, KafkaError.TOPIC_ALREADY_EXISTS
    )


class Churn(Worker):
    rest_s = 1.0

    def __init__(self, bootstrap):
        super().__init__()
        self._address, self._admin = bootstrap, AdminClient(settings(bootstrap))
        self.rounds = 0

    def step(self):
        # New names show a leak, and one that comes back shows records that outlived their topic.
        unique = f"churn-{self.rounds}"
        name = "churn-again" if self.rounds % 4 == 0 else unique
        values = [b"%d.%d" % (self.rounds, each) for each in range(10)]
        create(self._admin, name, {"min.insync.replicas": 2})
        self._write(name, values)
        parts = read_whole(self._address, name, least_end=len(values))
        stored = [[each.value() for each in part] for part in parts]
        assert stored == [values for _ in PARTITIONS], (name, stored)
        self._commit(unique, name)
        self._clean_up(unique, name)
        self.rounds += 1

    def close(self):
        pass

    def _write(self, name, values):
        options = {
            "enable_idempotence": True,
            "topic_metadata_propagation_max_ms": 1000 * PATIENCE_S,
        }
        producer, errors = Producer(settings(self._address, **options)), []
        for partition in PARTITIONS:
            for value in values:
                producer.produce(name, value, None, partition, lambda e, _: errors.append(e))
        assert producer.flush(PATIENCE_S) == 0 and not any(errors), (name, errors)

    def _commit(self, group, name):
        protocol = ("classic", "consumer")[self.rounds % 2]
        member = consumer(self._address, group, group_protocol=protocol)
        assign = member.assign if protocol == "classic" else member.incremental_assign

        def from_the_start(_, partitions):
            """Given no offsets, librdkafka never starts if the coordinator has just moved."""
            assign([TopicPartition(name, each.partition, OFFSET_BEGINNING) for each in partitions])

        try:
            member.subscribe([name], on_assign=from_the_start)
            wait_for(lambda: (first := member.poll(0.2)) and not first.error(), PATIENCE_S)

            def commit():
                member.poll(0)  # It may have to join again.
                member.commit(offsets=[TopicPartition(name, 0, 7)], asynchronous=False)

            insist(commit)
            (saved,) = insist(lambda: member.committed([TopicPartition(name, 0)], 10))
            assert saved.offset == 7, (group, saved)
        finally:
            member.close()

    def _clean_up(self, group, name):
        admin = self._admin
        until_done(
            lambda: admin.delete_topics([name], **TIMEOUTS), name, KafkaError.UNKNOWN_TOPIC_OR_PART
        )
        # If this fails, as when the member could not leave, the group is left to expire.
        admin.delete_consumer_groups([group], **TIMEOUTS)[group].exception()

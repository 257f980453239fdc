"""Well-formed requests that make no sense, sent to a simulated broker and its controller."""

from contextlib import suppress
from pathlib import Path
from types import CoroutineType

from kcli.broker.requests.api import CloseConnection, Context
from kcli.common.pending import Pending, start
from kcli.protocol import codec
from kcli.protocol.apis import ApiKey
from kcli.protocol.messages import create_topics, find_coordinator, init_producer_id
from kcli_storage.segment.slices import FileSlice
from tests.fuzz.choices import Choices, Target, scratch_folder
from tests.fuzz.nonsense import LONGEST, Author
from tests.simulation.cluster import Cluster
from tests.simulation.world import World

BROKER, CONTROLLER = 1, 1001
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "log.retention.check.interval.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
}
# Requests that reach deep only after one another.
STORIES = [
    "JOIN_GROUP JOIN_GROUP SYNC_GROUP HEARTBEAT OFFSET_COMMIT LEAVE_GROUP",
    "JOIN_GROUP SYNC_GROUP OFFSET_COMMIT CONSUMER_GROUP_HEARTBEAT DESCRIBE_GROUPS OFFSET_FETCH",
    "CONSUMER_GROUP_HEARTBEAT CONSUMER_GROUP_HEARTBEAT JOIN_GROUP CONSUMER_GROUP_DESCRIBE",
    "ADD_PARTITIONS_TO_TXN PRODUCE ADD_OFFSETS_TO_TXN TXN_OFFSET_COMMIT END_TXN",
    "INCREMENTAL_ALTER_CONFIGS INCREMENTAL_ALTER_CONFIGS PRODUCE PRODUCE FETCH LIST_OFFSETS",
]


class Session:
    def __init__(self, cluster, choices):
        self.cluster, self.world, self.choices = cluster, cluster.world, choices
        self.author = Author(choices, lambda: self.world.epoch_ms + self.world.now)

    @property
    def process(self):
        return self.cluster.processes[BROKER]

    def send(self, request, version):
        """Return the pending response. Both pass through the codec, as on a connection."""
        form = version, version >= request.FLEXIBLE

        def written(response):
            if response is not None:
                parts = codec.writer_for(type(response), *form)(response, bytearray())
                data = b"".join(p.read() if isinstance(p, FileSlice) else p for p in parts)
                self.author.hear(codec.decode(request.RESPONSE, data, *form))

        received = codec.decode(type(request), codec.encode(request, *form), *form)
        reply = start(self._serve(received, version))
        reply.then(written)
        return reply

    def ask(self, request):
        reply = self.send(request, self.process.broker.apis[request.API].max_version)
        assert self.world.run(10_000, lambda: reply.done), f"No answer to {request}"
        return reply.value

    def create(self, name):
        topic = create_topics.CreatableTopic(name=name, num_partitions=2, replication_factor=1)
        assert not self.ask(create_topics.CreateTopicsRequest(topics=[topic])).topics[0].error_code

    def prepare(self):
        self._await_broker()
        self.create("t")
        for kind in (0, 1):
            self.ask(find_coordinator.FindCoordinatorRequest(key_type=kind, coordinator_keys=["x"]))
        self.world.run(200)
        begin = init_producer_id.InitProducerIdRequest(
            transactional_id="x", transaction_timeout_ms=2000
        )
        assert not self.ask(begin).error_code

    def send_nonsense(self):
        apis = self.process.broker.apis
        if self.choices.below(4):
            keys = [self.choices.pick(sorted(apis))]
        else:
            keys = [ApiKey[name] for name in self.choices.pick(STORIES).split()]
        for api in map(apis.get, keys):
            version = self.choices.pick(range(api.max_version, api.request.VERSIONS[0] - 1, -1))
            request = self.author.write(api.request, version)
            try:
                self.send(request, version)
                self.world.run(self.choices.pick((*[30] * 12, 0, 0, 0, 1500)))
            except Exception as error:
                error.add_note(f"After v{version} of {request!r}".replace(LONGEST, "LONGEST"))
                raise

    def restart(self):
        self.process.kill()
        self.cluster.processes[CONTROLLER].die()
        for node in (CONTROLLER, BROKER):
            self.cluster.start(node)
        self._await_broker()

    async def _serve(self, request, version):
        broker = self.process.broker
        context = Context(broker, version, "fuzz", "/fuzz", "PLAINTEXT")
        with suppress(CloseConnection):
            result = broker.apis[request.API].handle(context, request)
            while isinstance(result, CoroutineType | Pending):
                result = await result
            return result

    def _await_broker(self):
        assert self.world.run(20_000, lambda: self.process.is_serving)


def _check(data):
    """No request raises, each response can be read, and the nodes work on and start again."""
    with scratch_folder() as folder:
        cluster = Cluster(World(0), Path(folder), 1, 1, SETTINGS)
        try:
            session = Session(cluster, Choices(data))
            session.prepare()
            while session.choices:
                session.send_nonsense()
            cluster.world.run(2500)
            session.create("before")
            session.restart()
            session.create("after")
        finally:
            cluster.close()


def _seeds(random):
    return (random.randbytes(1000) for _ in range(20))


TARGETS = {"handlers": Target(_check, _seeds, 4)}

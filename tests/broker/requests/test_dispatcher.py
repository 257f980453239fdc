"""The Dispatcher and its chain, behind a real Connection, with handlers that the test writes."""

import gc
import socket
import weakref

import pytest
from kio.schema.errors import ErrorCode as E

from kcli.broker.network import NODE_CLIENT_ID
from kcli.broker.requests.api import api, top_level_error
from kcli.broker.requests.dispatcher import Dispatcher
from kcli.broker.requests.rights import ANYONE
from kcli.broker.requests.session import CloseConnection, Session
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.alter_client_quotas import (
    AlterClientQuotasEntityData,
    AlterClientQuotasRequest,
    AlterClientQuotasRequestEntryData,
    OpData,
)
from kcli.protocol.messages.api_versions import ApiVersionsRequest
from kcli.protocol.messages.heartbeat import HeartbeatRequest, HeartbeatResponse
from kcli.server.connection import Connection
from kcli.server.loop import Loop
from kcli.server.transport import Transport
from tests.fuzz.choices import Choices
from tests.fuzz.handlers import Fuzzer
from tests.simulation.cluster import Cluster
from tests.simulation.world import World
from tests.support.dispatch import StrictSession
from tests.support.wire.link import decode_response, encode_request, framed


class Bench:
    """A connection on which Heartbeat is served by whichever handler its group id names."""

    def __init__(self, loop):
        self.loop, self.handlers, self.chain, self.handled = loop, {}, [], []
        declare = api(
            HeartbeatRequest, versions=(0, 4), rights=ANYONE, error_response=top_level_error
        )
        apis = {HeartbeatRequest.API: declare(self._handle)}
        self.dispatcher = Dispatcher(apis, interceptors=lambda: self.chain)
        self.session = Session("PLAINTEXT", "peer")
        ours, self.peer = socket.socketpair()
        self.peer.setblocking(False)
        self.connection = Connection(
            loop, Transport(ours), 1000, self.dispatcher, self.session, lambda _: None
        )
        self.connection.pump()

    def _handle(self, ctx, request):
        self.handled.append(request.group_id)
        return self.handlers.get(request.group_id, lambda: HeartbeatResponse())()

    def send(self, *names):
        for name in names:
            self.peer.sendall(framed(encode_request("heartbeat", 0, {"group_id": name})))
        self._turn()

    def answers(self):
        """The codes of the responses that have come since the last call."""
        self._turn()
        try:
            data = self.peer.recv(1000)
        except BlockingIOError:
            return []
        frames = (data[at + 4 : at + 10] for at in range(0, len(data), 10))
        return [decode_response("heartbeat", 0, frame)[1].error_code for frame in frames]

    def _turn(self):
        for _ in range(2):
            turned = Pending()
            self.loop.call_later(0, lambda turned=turned: turned.resolve(None))
            self.loop.run_until(lambda turned=turned: turned.done)


@pytest.fixture(scope="module")
def loop():
    return Loop()


@pytest.fixture
def bench(loop):
    bench = Bench(loop)
    yield bench
    bench.peer.close()
    if bench.connection:
        bench.connection.close()


class Around:
    def __init__(self, intercept):
        self.intercept = intercept


def passing(name, log):
    def intercept(ctx, request, proceed):
        log.append(f"{name} in")
        reply = proceed(ctx, request)
        reply.then(lambda response: log.append(f"{name} out {response.error_code}"))
        return reply

    return Around(intercept)


def failing(error, after=None):
    def at_once():
        raise error

    async def later():
        await after
        raise error

    return later if after else at_once


@pytest.mark.parametrize("length", [0, 2])
def test_a_pending_reply_lets_the_next_request_go_ahead_but_not_its_answer(bench, length):
    bench.chain = [passing("any", []) for _ in range(length)]
    reply = Pending()
    bench.handlers["parked"] = lambda: reply
    bench.send("parked", "next")
    assert (bench.handled, bench.answers()) == (["parked", "next"], [])
    reply.resolve(HeartbeatResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS))
    assert bench.answers() == [E.rebalance_in_progress, E.none]


@pytest.mark.parametrize("length", [0, 2])
def test_an_async_handler_holds_the_next_request_and_may_refuse_late(bench, length):
    bench.chain = [passing("any", []) for _ in range(length)]
    wait = Pending()
    bench.handlers["slow"] = failing(KafkaError(ErrorCode.NOT_COORDINATOR), wait)
    bench.send("slow", "next")
    assert (bench.handled, bench.answers()) == (["slow"], [])
    wait.resolve(None)
    assert bench.answers() == [E.not_coordinator, E.none]


def test_interceptors_nest_and_see_a_refusal_as_a_response(bench):
    log = []
    bench.chain = [passing("outer", log), passing("inner", log)]
    bench.handlers["refused"] = failing(KafkaError(ErrorCode.NOT_COORDINATOR))
    bench.send("refused")
    assert log == ["outer in", "inner in", "inner out 16", "outer out 16"]
    assert bench.answers() == [E.not_coordinator]


def test_an_interceptor_may_refuse_with_no_work_done_until_its_feature_is_off(bench):
    bench.chain = [Around(lambda *_: failing(KafkaError(ErrorCode.GROUP_AUTHORIZATION_FAILED))())]
    bench.send("first")
    assert (bench.handled, bench.answers()) == ([], [E.group_authorization_failed])
    bench.chain = []
    bench.dispatcher.features_changed()
    bench.send("second")
    assert (bench.handled, bench.answers()) == (["second"], [E.none])


def test_an_async_interceptor_delays_requests_and_keeps_their_order(bench):
    wait = Pending()

    async def delay(ctx, request, proceed):
        await wait
        return await proceed(ctx, request)

    bench.chain = [Around(delay)]
    bench.send("first", "second")
    assert bench.handled == []
    wait.resolve(None)
    assert (bench.answers(), bench.handled) == ([E.none] * 2, ["first", "second"])


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("error", "is_bug"),
    [(CloseConnection("why"), False), (ImportError("no descriptor"), False), (KeyError(), True)],
)
def test_a_failure_closes_the_connection_and_reaches_nobody_else(
    bench, caplog, error, is_bug, is_late
):
    wait = Pending()
    bench.handlers["bad"] = failing(error, is_late and wait)
    bench.send("bad", "never")
    wait.resolve(None)
    assert (bench.answers(), bench.handled, bench.session.is_open) == ([], ["bad"], False)
    (record,) = caplog.records
    assert ("from peer" in record.message, bool(record.exc_info)) == (True, is_bug)


@pytest.mark.parametrize("length", [0, 2])
def test_a_closed_connection_abandons_its_waits_and_is_freed_at_once(bench, length):
    bench.chain = [passing("any", []) for _ in range(length)]
    reply, abandoned = Pending(), []
    reply.on_abandon = lambda: abandoned.append(True)
    bench.handlers["parked"] = lambda: reply
    bench.send("parked")
    gc.disable()
    try:
        bench.connection.close()
        connection, bench.connection = weakref.ref(bench.connection), None
        reply.resolve(HeartbeatResponse())
        bench.answers()
        assert (abandoned, connection()) == ([True], None)
    finally:
        gc.enable()


@pytest.fixture
def node(tmp_path):
    """A simulated broker, and a client of it."""
    cluster = Cluster(World(0), tmp_path, 1, 1, {})
    client = Fuzzer(cluster, Choices(b""))
    assert cluster.world.run(20_000, lambda: client.process.is_serving)
    yield client
    cluster.close()


def test_the_chain_is_empty_unless_a_quota_is_set(node):
    entity = AlterClientQuotasEntityData(entity_type="client-id", entity_name="a")
    for remove in (True, False, True):
        change = OpData(key="producer_byte_rate", value=1, remove=remove)
        entry = AlterClientQuotasRequestEntryData(entity=[entity], ops=[change])
        assert not node.ask(AlterClientQuotasRequest(entries=[entry])).entries[0].error_code
        node.ask(ApiVersionsRequest())
        assert (node.process.dispatcher._chain is None) is remove


def test_a_session_knows_its_client_and_refuses_another_clusters_node(node):
    dispatcher, session = node.process.dispatcher, StrictSession()
    request = ApiVersionsRequest(client_software_name="library", client_software_version="2")
    dispatcher.submit(session, request, 3, "billing")
    assert (session.principal, session.client_id) == ("User:ANONYMOUS", "billing")
    assert session.client_software == ("library", "2")
    ours = NODE_CLIENT_ID + node.process.broker.image.cluster.cluster_id
    assert not dispatcher.submit(session, request, 3, ours)[1].error_code
    for _ in range(2):
        with pytest.raises(CloseConnection, match="another cluster"):
            dispatcher.submit(session, request, 3, NODE_CLIENT_ID + "other")

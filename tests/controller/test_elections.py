"""Who may lead a partition or join its ISR (KIP-497, KIP-903, KIP-966), decision by decision."""

from types import SimpleNamespace

import pytest

from kcli.config.node import NodeConfig
from kcli.controller.managers.brokers import RECOVERY_WAIT_MS, ClusterControl
from kcli.controller.partitions import elections
from kcli.controller.partitions.reassignment import reassign
from kcli.controller.policy import Policy
from kcli.metadata.image import MetadataImage
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import (
    NO_LEADER,
    BrokerRecord,
    PartitionRecord,
    TopicRecord,
    encode_records,
)
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.control import (
    AlterIsrRequest,
    BrokerHeartbeatRequest,
    Condition,
    Endpoint,
    IsrChange,
    IsrMember,
    LogEnd,
    RegisterRequest,
    Tail,
)
from kcli.protocol.messages import alter_partition_reassignments as moves
from kcli.protocol.messages.elect_leaders import ElectLeadersRequest
from kcli.protocol.schema import replace

TOPIC_ID = b"t" * 16
CLOSED, OPEN = SimpleNamespace(is_open=False), SimpleNamespace(is_open=True)
ENDPOINTS = [Endpoint(listener="PLAINTEXT", host="node", port=9092)]


class Controller:
    """Brokers 1 to 4, and one partition whose minimum ISR is 2. Decisions commit at once."""

    def __init__(self, fenced=(), **partition):
        self.image, self.now = MetadataImage(), 0
        self.policy = Policy(NodeConfig({"min.insync.replicas": 2}), self.image)
        brokers = [
            BrokerRecord(
                id=id,
                epoch=1,
                directories=[directory(id)],
                endpoints=ENDPOINTS,
                fenced=id in fenced,
            )
            for id in (1, 2, 3, 4)
        ]
        partition = {"replicas": [1, 2, 3], "isr": [1, 2, 3], "leader": 1} | partition
        topic = TopicRecord(name="orders", id=TOPIC_ID)
        self.commit([*brokers, topic, PartitionRecord(topic_id=TOPIC_ID, **partition)])
        self.control = ClusterControl(self.policy, self.now)

    @property
    def state(self):
        return self.image.topics.partition(TOPIC_ID, 0)

    def commit(self, records):
        self.image.replay(encode_records(records), MetadataDelta())

    def beat(self, broker, peer=CLOSED, **fields):
        known = {"broker_epoch": self.image.brokers[broker].epoch}
        known["metadata_offset"] = self.image.offset
        request = BrokerHeartbeatRequest(broker_id=broker, **known | fields)
        self.control.heartbeat(request, peer, self.now)
        self.commit(self.control.review(self.now))

    def stop(self, *brokers):
        for broker in brokers:
            self.beat(broker, stopping=True)

    def register(self, broker, tail=Tail.WHOLE, **fields):
        known = {"directories": [directory(broker)], "metadata_offset": self.image.offset}
        request = RegisterRequest(
            broker_id=broker, incarnation=b"%16d" % self.image.offset, tail=tail, **known | fields
        )
        self.commit(self.control.register(request, CLOSED, self.now).records)

    def restart(self, broker, tail, **fields):
        self.register(broker, tail, **fields)
        self.beat(broker)

    def report(self, broker, last_epoch, end_offset, **fields):
        fields = {"leader_epoch": self.state.leader_epoch} | fields
        end = LogEnd(topic_id=TOPIC_ID, last_epoch=last_epoch, end_offset=end_offset, **fields)
        self.beat(broker, log_ends=[end])

    def wait(self):
        self.now += RECOVERY_WAIT_MS
        self.commit(self.control.review(self.now))

    def alter_isr(self, isr, by=1, broker_epoch=1, partition_epoch=0, member_epoch=1):
        members = [IsrMember(broker_id=each, broker_epoch=member_epoch) for each in isr]
        change = IsrChange(topic_id=TOPIC_ID, partition_epoch=partition_epoch, isr=members)
        request = AlterIsrRequest(broker_id=by, broker_epoch=broker_epoch, changes=[change])
        self.commit(elections.alter_isr(self.policy, request))

    def elect(self, kind):
        request = ElectLeadersRequest(election_type=kind, topic_partitions=None)
        self.commit(elections.elect_leaders(self.policy, self.control.log_ends, request).records)

    def move(self, replicas):
        partitions = [moves.ReassignablePartition(replicas=replicas)]
        topics = [moves.ReassignableTopic(name="orders", partitions=partitions)]
        decision = reassign(self.policy, moves.AlterPartitionReassignmentsRequest(topics=topics))
        self.commit(decision.records)
        return decision.response.responses[0].partitions[0].error_code


def directory(broker):
    return b"%16d" % broker


def leaderless(**partition):
    return Controller(isr=[], leader=NO_LEADER, **partition)


# When brokers come and go


def test_a_leader_that_stops_is_followed_by_one_in_sync_in_a_new_epoch():
    controller = Controller(isr=[1, 3])
    controller.stop(1)
    state = controller.state
    assert (state.leader, state.isr, state.leader_epoch, state.partition_epoch) == (3, [3], 1, 1)


def test_only_those_that_left_the_isr_below_its_minimum_are_eligible():
    controller = Controller()
    controller.stop(3, 2, 1)
    assert (controller.state.leader, controller.state.elr) == (NO_LEADER, [2, 1])
    controller.restart(3, Tail.WHOLE)
    assert controller.state.leader == NO_LEADER
    controller.restart(2, Tail.WHOLE)
    assert (controller.state.leader, controller.state.isr) == (2, [2])


def test_nobody_stays_eligible_once_the_isr_is_back_at_its_minimum():
    controller = Controller(isr=[1], elr=[2])
    controller.alter_isr([1, 3])
    assert controller.state.elr == []


@pytest.mark.parametrize(
    "how",
    [
        {"tail": Tail.KILLED},
        {"tail": Tail.DOUBTFUL},
        {"tail": Tail.UNKNOWN},
        {"metadata_offset": 0},  # It is restored from a backup.
    ],
)
@pytest.mark.parametrize("places", [{"isr": [1, 2]}, {"isr": [1], "elr": [2]}])
def test_a_broker_that_may_have_lost_records_loses_its_places(how, places):
    controller = Controller(**places)
    controller.register(2, **how)
    assert (controller.state.isr, controller.state.elr) == ([1], [])
    assert controller.state.last_known_elr == ([2] if how.get("tail") is Tail.KILLED else [])


def test_a_broker_with_another_directory_loses_its_places():
    controller = Controller(isr=[1, 2])
    controller.stop(2)
    controller.register(2, directories=[directory(99)])
    assert (controller.state.elr, controller.state.damaged) == ([], [2])


def test_a_kill_does_not_make_a_replica_that_was_behind_complete():
    controller = Controller(isr=[1])
    controller.register(2, Tail.KILLED)
    assert controller.state.last_known_elr == []


@pytest.mark.parametrize(("tail", "leader"), [(Tail.DOUBTFUL, 1), (Tail.UNKNOWN, NO_LEADER)])
def test_the_only_replica_leads_again_unless_it_is_damaged(tail, leader):
    controller = Controller(replicas=[1], isr=[1])
    controller.restart(1, tail)
    assert controller.state.leader == leader


def test_a_damaged_follower_is_dropped_in_a_new_leader_epoch():
    controller = Controller()
    controller.report(2, 0, 5, condition=Condition.DAMAGED)
    state = controller.state
    assert (state.leader, state.isr, state.leader_epoch) == (1, [1, 3], 1)


def test_a_broker_is_fenced_until_it_has_replayed_its_own_registration():
    controller = Controller()
    controller.register(2)
    controller.beat(2, metadata_offset=1)
    assert not controller.image.brokers.is_live(2)
    controller.beat(2)
    assert controller.image.brokers.is_live(2)


def test_a_heartbeat_of_a_brokers_last_run_is_refused():
    controller = Controller()
    controller.restart(2, Tail.WHOLE)
    with pytest.raises(KafkaError, match="STALE_BROKER_EPOCH"):
        controller.beat(2, broker_epoch=1, stopping=True)


def test_a_broker_of_another_cluster_or_with_a_running_ones_id_is_refused():
    controller = Controller()
    with pytest.raises(KafkaError, match="another cluster"):
        controller.register(2, cluster_id="theirs")
    controller.beat(2, OPEN)
    with pytest.raises(KafkaError, match="Another running broker"):
        controller.register(2)


# When a leader asks


@pytest.mark.parametrize("wrong", [{"by": 2}, {"broker_epoch": 0}, {"partition_epoch": 1}])
def test_only_the_leader_in_its_present_epochs_changes_the_isr(wrong):
    controller = Controller()
    controller.alter_isr([1, 2], **wrong)
    assert controller.state.isr == [1, 2, 3]
    controller.alter_isr([1, 2])
    assert controller.state.isr == [1, 2]


@pytest.mark.parametrize(("joining", "epoch"), [(4, 1), (3, 1), (2, 0)])
def test_only_a_live_replica_joins_the_isr_and_only_for_what_this_run_has(joining, epoch):
    controller = Controller(isr=[1], fenced=[3])
    controller.alter_isr([1, joining], member_epoch=epoch)
    assert controller.state.isr == [1]


def test_a_late_copy_of_a_refused_change_is_refused_too():
    controller = Controller(isr=[1, 2], fenced=[3])
    controller.alter_isr([1, 2, 3])
    controller.beat(3)
    controller.alter_isr([1, 2, 3])
    assert controller.state.isr == [1, 2]


# When no replica is known to have everything


def test_recovery_hears_every_replica_and_takes_the_latest_epoch_before_the_length():
    controller = leaderless()
    controller.report(1, 1, 9)
    controller.report(2, 2, 5)
    controller.wait()
    assert controller.state.leader == NO_LEADER
    controller.report(3, 2, 6)
    assert (controller.state.leader, controller.state.isr) == (3, [3])


def test_recovery_ignores_an_end_that_was_reported_in_an_earlier_epoch():
    controller = leaderless(replicas=[1, 2], leader_epoch=3)
    controller.report(1, 0, 5)
    controller.report(2, 0, 4, leader_epoch=1)
    assert controller.state.leader == NO_LEADER


def test_recovery_goes_on_without_the_others_once_a_complete_replica_has_reported():
    controller = leaderless(last_known_elr=[2, 3])
    controller.report(2, 0, 5)
    assert controller.state.leader == NO_LEADER
    controller.wait()
    assert (controller.state.leader, controller.state.last_known_elr) == (2, [])


@pytest.mark.parametrize(
    ("damaged", "lost_end", "leader"),
    [([2], 5, 1), ([2], 6, NO_LEADER), ([2], 0, 1), ([1, 2], 0, NO_LEADER)],
)
def test_recovery_elects_only_a_log_known_to_have_what_a_damaged_one_had(damaged, lost_end, leader):
    controller = leaderless(replicas=[1, 2], damaged=damaged)
    controller.report(1, 0, 5)
    controller.report(2, 0, lost_end, condition=Condition.EXCLUDED)
    assert controller.state.leader == leader


# When an operator asks


@pytest.mark.parametrize("places", [{"isr": [3], "elr": [2]}, {"isr": [2, 3]}])
def test_no_election_takes_a_partition_from_its_leader_for_a_replica_that_is_behind(places):
    controller = Controller(leader=3, **places)
    before = replace(controller.state)
    controller.elect(elections.PREFERRED)
    controller.elect(elections.UNCLEAN)
    assert controller.state == before


def test_nobody_stays_eligible_after_an_unclean_election():
    controller = leaderless(elr=[1], fenced=[1])
    controller.elect(elections.UNCLEAN)
    assert (controller.state.leader, controller.state.elr) == (2, [])


def test_a_move_ends_once_the_new_replica_is_in_sync_in_a_new_leader_epoch():
    controller = Controller()
    controller.move([1, 2, 4])
    assert controller.state.replicas == [1, 2, 4, 3]
    controller.alter_isr([1, 2, 3, 4], partition_epoch=1)
    assert (controller.state.replicas, controller.state.leader_epoch) == ([1, 2, 4], 1)


def test_a_move_does_not_end_below_the_minimum_isr():
    controller = Controller(isr=[1, 3])
    controller.move([1, 2])
    assert controller.state.replicas == [1, 2, 3]


def test_a_move_is_not_cancelled_while_only_new_replicas_are_in_sync():
    controller = Controller(replicas=[3, 4, 1], original=[1], removing=[1], isr=[3], leader=3)
    assert controller.move(None) == ErrorCode.INVALID_REPLICA_ASSIGNMENT

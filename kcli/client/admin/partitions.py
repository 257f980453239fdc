"""Where partitions live and who leads them: reassignments (KIP-455) and elections (KIP-460)."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from kcli.client.admin.session import AdminSession, check, refusal
from kcli.client.admin.topics import Topics
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages import alter_partition_reassignments as alter
from kcli.protocol.messages import elect_leaders
from kcli.protocol.messages.list_partition_reassignments import ListPartitionReassignmentsRequest

_ELECTION_TYPES = {"preferred": 0, "unclean": 1}


class Reassignment(NamedTuple):
    """A move in progress. `replicas` has both the old ones and the new."""

    replicas: list[int]
    adding: list[int]
    removing: list[int]

    @property
    def origin(self) -> list[int]:
        return [broker for broker in self.replicas if broker not in self.adding]

    @property
    def target(self) -> list[int]:
        return [broker for broker in self.replicas if broker not in self.removing]


class Election(NamedTuple):
    elected: list[TopicPartition]
    not_needed: list[TopicPartition]
    failures: dict[TopicPartition, KafkaError]


class Partitions:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def reassignments(self, timeout_s: float | None = None) -> dict[TopicPartition, Reassignment]:
        """Every move in progress. Only the controller knows them."""
        timeout_ms = self._session.timeout_ms if timeout_s is None else int(timeout_s * 1000)
        request = ListPartitionReassignmentsRequest(timeout_ms=timeout_ms)
        response = self._session.ask_controller(request, lambda r: [r.error_code])
        check(response.error_code, response.error_message, "list the reassignments")
        found = {
            TopicPartition(topic.name, p.partition_index): Reassignment(
                p.replicas, p.adding_replicas, p.removing_replicas
            )
            for topic in response.topics
            for p in topic.partitions
        }
        return dict(sorted(found.items()))

    def reassign(
        self, targets: Mapping[TopicPartition, Sequence[int] | None]
    ) -> dict[TopicPartition, KafkaError]:
        """Start moves, or cancel them with None. Return the errors of those that were refused."""
        topics: dict[str, alter.ReassignableTopic] = {}
        for (name, index), replicas in targets.items():
            target = None if replicas is None else list(replicas)
            topic = topics.setdefault(name, alter.ReassignableTopic(name=name))
            topic.partitions.append(
                alter.ReassignablePartition(partition_index=index, replicas=target)
            )
        request = alter.AlterPartitionReassignmentsRequest(
            topics=list(topics.values()), timeout_ms=self._session.timeout_ms
        )
        response = self._session.ask_controller(request, lambda r: [r.error_code])
        check(response.error_code, response.error_message, "reassign partitions")
        failures = {}
        for answer in response.responses:
            for result in answer.partitions:
                if result.error_code:
                    partition = TopicPartition(answer.name, result.partition_index)
                    action = f"reassign {partition}"
                    failures[partition] = refusal(result.error_code, result.error_message, action)
        return failures

    def elect_leaders(
        self,
        kind: Literal["preferred", "unclean"],
        partitions: Collection[TopicPartition] | None = None,
    ) -> Election:
        """Hold elections in these partitions, or in all that need one."""
        if kind not in _ELECTION_TYPES:
            raise ValueError(f"An election is {' or '.join(_ELECTION_TYPES)}, not {kind!r}")
        topics = [
            elect_leaders.ElectLeadersTopicPartitions(topic=name, partitions=indexes)
            for name, indexes in by_topic(partitions or ()).items()
        ]
        request = elect_leaders.ElectLeadersRequest(
            election_type=_ELECTION_TYPES[kind],
            topic_partitions=None if partitions is None else topics,
            timeout_ms=self._session.timeout_ms,
        )
        response = self._session.ask_controller(request, lambda r: [r.error_code])
        election = _read_election(response)
        if election.elected:
            self._session.settle(lambda: self._are_led(election.elected, kind == "preferred"))
        return election

    def _are_led(self, partitions: list[TopicPartition], by_preferred: bool) -> bool:
        topics = Topics(self._session).find(by_topic(partitions))
        states = [topics[name].partitions[index] for name, index in partitions if name in topics]
        return all(
            p.leader == p.replicas[0] if by_preferred else p.leader is not None for p in states
        )


def _read_election(response: elect_leaders.ElectLeadersResponse) -> Election:
    results = {
        TopicPartition(topic.topic, result.partition_id): result
        for topic in response.replica_election_results
        for result in topic.partition_result
    }
    if response.error_code:
        # The top-level error has no message of its own.
        message = next((r.error_message for r in results.values() if r.error_message), None)
        if response.error_code == ErrorCode.REQUEST_TIMED_OUT:
            message = message or "no controller answered; a majority of them must be running"
        raise refusal(response.error_code, message, "elect leaders")
    election = Election([], [], {})
    for partition in sorted(results):
        code, message = results[partition].error_code, results[partition].error_message
        if code == ErrorCode.ELECTION_NOT_NEEDED:
            election.not_needed.append(partition)
        elif code:
            election.failures[partition] = refusal(code, message, f"elect a leader for {partition}")
        else:
            election.elected.append(partition)
    return election

"""The manager of topics and their partitions. `kcli.controller.partitions` has the rules."""

from collections import Counter
from functools import partial
from random import Random

from kcli.common.errors import ConfigError
from kcli.config.node import NodeConfig
from kcli.config.settings import quote
from kcli.config.topic import validate_topic_config
from kcli.controller.managers.manager import AdminDecisions
from kcli.controller.partitions import elections, reassignment
from kcli.controller.partitions.placement import Placer, check_replicas
from kcli.controller.policy import ControllerResult, Policy
from kcli.metadata.image import MetadataImage
from kcli.metadata.names import DISK_IGNORES_CASE, METADATA_TOPIC, name_fault
from kcli.metadata.records import (
    ConfigRecord,
    PartitionRecord,
    RemoveTopicRecord,
    Resource,
    TopicRecord,
)
from kcli.metadata.topics import INTERNAL_TOPICS, TopicImage
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.ids import NO_ID, format_id, id_from
from kcli.protocol.internal.control import AlterIsrRequest
from kcli.protocol.messages.alter_partition_reassignments import AlterPartitionReassignmentsRequest
from kcli.protocol.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopic,
    CreatePartitionsTopicResult,
)
from kcli.protocol.messages.create_topics import (
    CreatableTopic,
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)
from kcli.protocol.messages.delete_topics import (
    DeletableTopicResult,
    DeleteTopicsRequest,
    DeleteTopicsResponse,
)
from kcli.protocol.messages.elect_leaders import ElectLeadersRequest
from kcli.protocol.schema import Struct


class ReplicationControl:
    def __init__(self, policy: Policy, random: Random, log_ends: elections.LogEnds) -> None:
        self._policy, self._random, self._log_ends = policy, random, log_ends

    def admin_decisions(self) -> AdminDecisions:
        return {
            CreateTopicsRequest: self.create_topics,
            CreatePartitionsRequest: self.create_partitions,
            DeleteTopicsRequest: self.delete_topics,
            AlterPartitionReassignmentsRequest: partial(reassignment.reassign, self._policy),
            ElectLeadersRequest: partial(elections.elect_leaders, self._policy, self._log_ends),
        }

    def alter_isr(self, request: AlterIsrRequest) -> list[PartitionRecord]:
        return elections.alter_isr(self._policy, request)

    def rebalance_leaders(self) -> list[PartitionRecord]:
        return elections.rebalance(self._policy)

    def create_topics(self, request: CreateTopicsRequest) -> ControllerResult[CreateTopicsResponse]:
        plan, results = _TopicsPlan(self._policy), []
        repeats = Counter(topic.name for topic in request.topics)
        for topic in {topic.name: topic for topic in request.topics}.values():
            result = CreatableTopicResult(name=topic.name)
            try:
                _refuse_repeat(repeats[topic.name])
                topic_id = id_from(self._random.randbytes(16))
                placed = plan.create(topic, topic_id)
                result.topic_id = NO_ID if request.validate_only else topic_id
                result.num_partitions, result.replication_factor = len(placed), len(placed[0])
            except KafkaError as error:
                result.error_code, result.error_message = error.code, error.message
            results.append(result)
        records = [] if request.validate_only else plan.records
        return ControllerResult(records, CreateTopicsResponse(topics=results))

    def create_partitions(
        self, request: CreatePartitionsRequest
    ) -> ControllerResult[CreatePartitionsResponse]:
        plan, results = _TopicsPlan(self._policy), []
        repeats = Counter(topic.name for topic in request.topics)
        for topic in {topic.name: topic for topic in request.topics}.values():
            result = CreatePartitionsTopicResult(name=topic.name)
            try:
                _refuse_repeat(repeats[topic.name])
                plan.grow(topic)
            except KafkaError as error:
                result.error_code, result.error_message = error.code, error.message
            results.append(result)
        records = [] if request.validate_only else plan.records
        return ControllerResult(records, CreatePartitionsResponse(results=results))

    def delete_topics(self, request: DeleteTopicsRequest) -> ControllerResult[DeleteTopicsResponse]:
        repeats = Counter((each.name, each.topic_id) for each in request.topics)
        removals, results = {}, []
        for (name, topic_id), times in repeats.items():
            result = DeletableTopicResult(name=name, topic_id=topic_id)
            try:
                if not self._policy.from_files(NodeConfig.delete_topic_enable):
                    message = "Topics cannot be deleted: delete.topic.enable is false."
                    raise KafkaError(ErrorCode.TOPIC_DELETION_DISABLED, message)
                _refuse_repeat(times)
                topic = _find(self._policy.image, name, topic_id)
                result.name, result.topic_id = topic.name, topic.id
                removals[topic.id] = RemoveTopicRecord(id=topic.id)
            except KafkaError as error:
                result.error_code, result.error_message = error.code, error.message
            results.append(result)
        return ControllerResult(list(removals.values()), DeleteTopicsResponse(responses=results))


def _find(image: MetadataImage, name: str | None, topic_id: bytes) -> TopicImage:
    if (name is None) == (topic_id == NO_ID):
        raise KafkaError(ErrorCode.INVALID_REQUEST, "Give either a topic's name or its id.")
    if name is not None:
        return image.topics.require(name)
    if topic_id not in image.topics.by_id:
        raise KafkaError(ErrorCode.UNKNOWN_TOPIC_ID, f"No topic has the id {format_id(topic_id)}.")
    return image.topics.by_id[topic_id]


def _refuse_repeat(times: int) -> None:
    if times > 1:
        raise KafkaError(ErrorCode.INVALID_REQUEST, "The request names this topic more than once.")


def _metric_name(topic: str) -> str:
    return topic.replace(".", "_")


class _TopicsPlan:
    """The records of one request. A step that raises KafkaError adds none."""

    def __init__(self, policy: Policy) -> None:
        self.records: list[Struct] = []
        self._policy, self._image = policy, policy.image
        self._placer = Placer(self._image)
        self._names = {_metric_name(name): name for name in self._image.topics}
        reserved = (METADATA_TOPIC, *INTERNAL_TOPICS)
        self._folded = {name.lower(): name for name in (*self._image.topics, *reserved)}
        self._partitions = sum(len(topic.partitions) for topic in self._image.topics.values())

    def create(self, topic: CreatableTopic, topic_id: bytes) -> list[list[int]]:
        self._check_name(topic.name)
        configs = {config.name: config.value for config in topic.configs}
        try:
            validate_topic_config(configs)
        except ConfigError as error:
            raise KafkaError(ErrorCode.INVALID_CONFIG, str(error)) from None
        placed = self._given_replicas(topic) if topic.assignments else self._chosen_replicas(topic)
        self._names[_metric_name(topic.name)] = topic.name
        self._folded[topic.name.lower()] = topic.name
        self.records.append(TopicRecord(name=topic.name, id=topic_id))
        self.records += [
            ConfigRecord(resource=Resource.TOPIC, name=topic.name, key=key, value=value)
            for key, value in configs.items()
        ]
        self._add_partitions(topic_id, 0, placed)
        return placed

    def grow(self, wanted: CreatePartitionsTopic) -> None:
        topic = self._image.topics.require(wanted.name)
        if topic.name in INTERNAL_TOPICS:
            raise KafkaError(
                ErrorCode.INVALID_TOPIC_EXCEPTION,
                f"The internal topic {topic.name} cannot grow: ids hash to its partitions, "
                "so their offsets or transactions would be lost.",
            )
        present, first = len(topic.partitions), topic.partitions[0]
        if wanted.count <= present:
            raise KafkaError(
                ErrorCode.INVALID_PARTITIONS,
                f"Topic {quote(topic.name)} already has {present} partitions, "
                f"and the count can only grow; {wanted.count} was asked for.",
            )
        count, copies = wanted.count - present, len(first.replicas) - len(first.removing)
        self._check_room(count)
        if wanted.assignments is None:
            placed = self._placer.place(count, copies)
        else:
            placed = [assignment.broker_ids for assignment in wanted.assignments]
            if len(placed) != count:
                raise _bad_assignment(f"lists {len(placed)} new partitions, not {count}")
            self._check_placement(placed, copies)
        self._add_partitions(topic.id, present, placed)

    def _check_name(self, name: str) -> None:
        if fault := name_fault(name):
            message = f"The topic name {quote(name)} is invalid: {fault}."
            raise KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, message)
        if name in self._image.topics:
            raise KafkaError(ErrorCode.TOPIC_ALREADY_EXISTS, f"Topic '{name}' already exists.")
        if twin := self._names.get(_metric_name(name)):
            raise KafkaError(
                ErrorCode.INVALID_TOPIC_EXCEPTION,
                f"Topic '{name}' collides with '{twin}': Kafka's metrics read '.' as '_'.",
            )
        twin = self._folded.get(name.lower(), name)
        if twin != name and (broker := self._broker_that_ignores_case()) is not None:
            raise KafkaError(
                ErrorCode.INVALID_TOPIC_EXCEPTION,
                f"Topic '{name}' collides with '{twin}': "
                f"the disk of broker {broker} does not tell upper case from lower.",
            )

    def _broker_that_ignores_case(self) -> int | None:
        """Any broker counts, since a reassignment can bring two topics together on it."""
        for broker_id, broker in sorted(self._image.brokers.items()):
            if any(each.name == DISK_IGNORES_CASE for each in broker.settings):
                return broker_id
        return None

    def _check_room(self, count: int) -> None:
        limit = self._policy.from_files(NodeConfig.max_partitions)
        if self._partitions + count > limit:
            raise KafkaError(
                ErrorCode.POLICY_VIOLATION,
                f"{count} more partitions would take the cluster past its limit of {limit} "
                "(kcli.max.partitions).",
            )

    def _chosen_replicas(self, topic: CreatableTopic) -> list[list[int]]:
        count, copies = topic.num_partitions, topic.replication_factor
        if copies == -1:
            copies = self._policy.from_files(NodeConfig.default_replication_factor)
        if count == -1:
            count = self._policy.from_files(NodeConfig.num_partitions)
        if copies < 1:
            message = f"The replication factor must be at least 1, not {copies}."
            raise KafkaError(ErrorCode.INVALID_REPLICATION_FACTOR, message)
        if count < 1:
            message = f"The number of partitions must be at least 1, not {count}."
            raise KafkaError(ErrorCode.INVALID_PARTITIONS, message)
        self._check_room(count)
        return self._placer.place(count, copies)

    def _given_replicas(self, topic: CreatableTopic) -> list[list[int]]:
        if (topic.num_partitions, topic.replication_factor) != (-1, -1):
            message = "Give either a replica assignment or the counts of partitions and replicas."
            raise KafkaError(ErrorCode.INVALID_REQUEST, message)
        self._check_room(len(topic.assignments))
        given = sorted((each.partition_index, each.broker_ids) for each in topic.assignments)
        if [index for index, _ in given] != list(range(len(given))):
            raise _bad_assignment("must list each partition once, counting from 0")
        placed = [replicas for _, replicas in given]
        self._check_placement(placed, len(placed[0]))
        return placed

    def _check_placement(self, placed: list[list[int]], copies: int) -> None:
        for replicas in placed:
            check_replicas(self._image, replicas)
            if len(replicas) != copies:
                raise _bad_assignment(f"gives a partition {len(replicas)} replicas, not {copies}")
            if not any(map(self._image.brokers.is_live, replicas)):
                raise _bad_assignment(f"puts a partition only on brokers that are down: {replicas}")

    def _add_partitions(self, topic_id: bytes, first: int, placed: list[list[int]]) -> None:
        self._partitions += len(placed)
        for index, replicas in enumerate(placed, first):
            isr = list(filter(self._image.brokers.is_live, replicas))
            self.records.append(
                PartitionRecord(
                    topic_id=topic_id, index=index, replicas=replicas, isr=isr, leader=isr[0]
                )
            )


def _bad_assignment(fault: str) -> KafkaError:
    return KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, f"The replica assignment {fault}.")

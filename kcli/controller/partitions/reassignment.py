"""Starts and cancels moves of replicas (KIP-455). A move ends in `PartitionChange.finish`."""

from kcli.controller.partitions.partition_change import PartitionChange, without
from kcli.controller.partitions.placement import check_replicas
from kcli.controller.policy import ControllerResult, Policy
from kcli.metadata.records import PartitionRecord
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse,
    ReassignableTopicResponse,
)


def reassign(
    policy: Policy, request: AlterPartitionReassignmentsRequest
) -> ControllerResult[AlterPartitionReassignmentsResponse]:
    may_resize = request.allow_replication_factor_change
    response = AlterPartitionReassignmentsResponse(allow_replication_factor_change=may_resize)
    changes: dict[tuple[str, int], list[PartitionRecord]] = {}
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            result = ReassignablePartitionResponse(partition_index=wanted.partition_index)
            try:
                change = PartitionChange(
                    policy.image.topics.require_partition(topic.name, result.partition_index),
                    policy,
                )
                if wanted.replicas is None:
                    _cancel(change)
                else:
                    check_replicas(policy.image, wanted.replicas)
                    _start(change, wanted.replicas, may_resize)
                changes[topic.name, wanted.partition_index] = change.finish()
            except KafkaError as error:
                result.error_code, result.error_message = error.code, error.message
            results.append(result)
        response.responses.append(ReassignableTopicResponse(name=topic.name, partitions=results))
    return ControllerResult(
        [record for records in changes.values() for record in records], response
    )


def _start(change: PartitionChange, target: list[int], may_resize: bool) -> None:
    old, new = change.old, change.new
    copies = len(without(old.replicas, old.removing))
    if not may_resize and len(target) != copies:
        raise KafkaError(
            ErrorCode.INVALID_REPLICATION_FACTOR,
            f"The replication factor would change from {copies} to {len(target)}.",
        )
    new.removing = without(old.replicas, target)
    new.replicas = target + new.removing
    original = old.original or old.replicas
    new.original = original if set(new.replicas) != set(original) or new.removing else []


def _cancel(change: PartitionChange) -> None:
    old = change.old
    if not old.original:
        message = "The partition is not being reassigned."
        raise KafkaError(ErrorCode.NO_REASSIGNMENT_IN_PROGRESS, message)
    if not {*old.isr, *old.elr, *old.last_known_elr} & set(old.original):
        message = "Cancelling would lose records: none of the original replicas is in sync."
        raise KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
    change.keep_replicas(old.original)

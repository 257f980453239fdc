"""TxnOffsetCommit, once its transaction is known to be open."""

from typing import TYPE_CHECKING

from kcli.broker.groups.classic.group import Committer
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
)

if TYPE_CHECKING:
    from kcli.broker.groups.coordinator import GroupCoordinator

_SINCE_V6 = (ErrorCode.GROUP_ID_NOT_FOUND, ErrorCode.STALE_MEMBER_EPOCH)


def commit(
    groups: "GroupCoordinator", request: TxnOffsetCommitRequest, version: int
) -> Pending[TxnOffsetCommitResponse]:
    screened = groups.screen(request.topics, by_id=version >= 6)

    def respond(outcome: ErrorCode) -> TxnOffsetCommitResponse:
        if outcome in _SINCE_V6 and version < 6:
            outcome = ErrorCode.ILLEGAL_GENERATION
        elif outcome is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS and version < 2:
            outcome = ErrorCode.COORDINATOR_NOT_AVAILABLE  # Clients this old would give up.
        response = TxnOffsetCommitResponse()
        for asked, answers in zip(request.topics, screened.answers(outcome), strict=True):
            topic = TxnOffsetCommitResponseTopic(name=asked.name, topic_id=asked.topic_id)
            topic.partitions = [
                TxnOffsetCommitResponsePartition(partition_index=index, error_code=error)
                for index, error in answers
            ]
            response.topics.append(topic)
        return response

    if not screened.concerns_the_group():
        return Pending.of(respond(ErrorCode.NONE))
    if not request.group_id:
        return Pending.of(respond(ErrorCode.INVALID_GROUP_ID))
    if isinstance(owner := groups.owner_of(request.group_id), ErrorCode):
        return Pending.of(respond(owner))
    committer = Committer(
        request.member_id,
        request.group_instance_id,
        request.generation_id_or_member_epoch,
        producer=(request.producer_id, request.producer_epoch),
    )
    return owner.commit(request.group_id, committer, screened.offsets).map(respond)

"""A coordinator's decisions. Each takes an id's state and the time, and does no I/O.

KIP-98 has the protocol, KIP-360 a producer's recovery, and KIP-890 transaction version 2.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kcli.broker.transactions.metadata import (
    NO_PRODUCER,
    ProducerIdAndEpoch,
    TransactionMetadata,
    TxnState,
)
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode

# No producer is given this epoch, so that there is always one left to fence it with.
LAST_EPOCH = 2**15 - 1

NewId = Callable[[], int]

_PREPARED = {True: TxnState.PREPARE_COMMIT, False: TxnState.PREPARE_ABORT}
_COMPLETED = {True: TxnState.COMPLETE_COMMIT, False: TxnState.COMPLETE_ABORT}


class Decision(NamedTuple):
    """`txn` is the state from now on. The answer may be given once that is committed."""

    error: ErrorCode
    txn: TransactionMetadata | None


def init(
    txn: TransactionMetadata | None,
    now_ms: int,
    *,
    claimed: ProducerIdAndEpoch,
    timeout_ms: int,
    new_id: NewId,
) -> Decision:
    """Start a producer, and fence all before it. One that is only recovering says who it was."""
    if txn is None:
        return Decision(
            ErrorCode.NONE, TransactionMetadata(ProducerIdAndEpoch(new_id(), 0), timeout_ms, now_ms)
        )
    if claimed not in (NO_PRODUCER, txn.producer, txn.successor, txn.before_bump):
        return Decision(ErrorCode.PRODUCER_FENCED, txn)
    if txn.state is TxnState.ONGOING:
        return Decision(ErrorCode.CONCURRENT_TRANSACTIONS, fence(txn, now_ms, new_id))
    if txn.state.is_ending:
        return Decision(ErrorCode.CONCURRENT_TRANSACTIONS, txn)
    if claimed != NO_PRODUCER and claimed == txn.before_bump:
        producer = txn.producer
    elif txn.producer.epoch + 1 < LAST_EPOCH:
        producer = ProducerIdAndEpoch(txn.producer.id, txn.producer.epoch + 1)
    else:
        producer = ProducerIdAndEpoch(new_id(), 0)
    return Decision(
        ErrorCode.NONE, TransactionMetadata(producer, timeout_ms, now_ms, before_bump=claimed)
    )


def check(
    txn: TransactionMetadata | None, now_ms: int, *, producer: ProducerIdAndEpoch
) -> Decision:
    """Decide whether a producer may write now."""
    if txn is None or producer.id not in (txn.producer.id, txn.successor.id):
        return Decision(ErrorCode.INVALID_PRODUCER_ID_MAPPING, txn)
    if producer != txn.successor:
        return Decision(ErrorCode.PRODUCER_FENCED, txn)
    if txn.state.is_ending:
        return Decision(ErrorCode.CONCURRENT_TRANSACTIONS, txn)
    return Decision(ErrorCode.NONE, txn)


def add(
    txn: TransactionMetadata | None,
    now_ms: int,
    *,
    producer: ProducerIdAndEpoch,
    partitions: Sequence[TopicPartition],
) -> Decision:
    """Enlist partitions. The first to be enlisted begins a transaction."""
    checked = check(txn, now_ms, producer=producer)
    if checked.error or txn is None:
        return checked
    enlisted = tuple(dict.fromkeys((*txn.partitions, *partitions)))
    if txn.state is not TxnState.ONGOING:
        begun = TransactionMetadata(
            producer, txn.timeout_ms, now_ms, TxnState.ONGOING, enlisted, started_ms=now_ms
        )
        return Decision(ErrorCode.NONE, begun)
    if enlisted == txn.partitions:
        return checked
    return Decision(ErrorCode.NONE, txn._replace(partitions=enlisted, updated_ms=now_ms))


def end(
    txn: TransactionMetadata | None, now_ms: int, *, producer: ProducerIdAndEpoch, commit: bool
) -> Decision:
    """End a transaction of the old protocol, in which a producer keeps its epoch."""
    if txn is None or producer.id != txn.producer.id:
        return Decision(ErrorCode.INVALID_PRODUCER_ID_MAPPING, txn)
    if producer != txn.producer:
        return Decision(ErrorCode.PRODUCER_FENCED, txn)
    if txn.state is TxnState.ONGOING:
        return Decision(ErrorCode.NONE, txn._replace(state=_PREPARED[commit], updated_ms=now_ms))
    return _repeat(txn, commit)


def end_and_bump(
    txn: TransactionMetadata | None,
    now_ms: int,
    *,
    producer: ProducerIdAndEpoch,
    commit: bool,
    new_id: NewId,
) -> Decision:
    """End a transaction of version 2, in which each has an epoch of its own."""
    if txn and txn.state is not TxnState.EMPTY and NO_PRODUCER != producer == txn.before_bump:
        return _repeat(txn, commit)
    checked = check(txn, now_ms, producer=producer)
    if checked.error or txn is None:
        return checked
    if txn.state is not TxnState.ONGOING:
        if commit:
            return Decision(ErrorCode.INVALID_TXN_STATE, txn)
        # The producer cannot know whether a write that failed began a transaction.
        txn = txn._replace(started_ms=now_ms)
    return Decision(ErrorCode.NONE, _prepare_with_bump(txn, now_ms, commit, new_id))


def fence(txn: TransactionMetadata, now_ms: int, new_id: NewId) -> TransactionMetadata:
    """Abort an ongoing transaction over its producer's head."""
    return _prepare_with_bump(txn, now_ms, False, new_id)


def complete(txn: TransactionMetadata, now_ms: int) -> TransactionMetadata:
    """Note that every partition has its marker."""
    return txn._replace(
        state=_COMPLETED[txn.state is TxnState.PREPARE_COMMIT],
        producer=txn.successor,
        next_producer_id=-1,
        partitions=(),
        updated_ms=now_ms,
    )


def deadline_ms(txn: TransactionMetadata, expiration_ms: int) -> int | None:
    """When an ongoing transaction times out, or an idle id is forgotten."""
    if txn.state is TxnState.ONGOING:
        return txn.started_ms + txn.timeout_ms
    return None if txn.state.is_ending else txn.updated_ms + expiration_ms


def expire(txn: TransactionMetadata, now_ms: int, new_id: NewId) -> TransactionMetadata | None:
    """Return what becomes of an id at its deadline."""
    return fence(txn, now_ms, new_id) if txn.state is TxnState.ONGOING else None


def _prepare_with_bump(
    txn: TransactionMetadata, now_ms: int, commit: bool, new_id: NewId
) -> TransactionMetadata:
    bumped = ProducerIdAndEpoch(txn.producer.id, txn.producer.epoch + 1)
    return txn._replace(
        state=_PREPARED[commit],
        producer=bumped,
        before_bump=txn.producer,
        next_producer_id=new_id() if bumped.epoch == LAST_EPOCH else -1,
        version=2,
        updated_ms=now_ms,
    )


def _repeat(txn: TransactionMetadata, commit: bool) -> Decision:
    """Answer a request to end what is no longer ongoing."""
    answers = {
        _PREPARED[commit]: ErrorCode.CONCURRENT_TRANSACTIONS,
        _COMPLETED[commit]: ErrorCode.NONE,
    }
    return Decision(answers.get(txn.state, ErrorCode.INVALID_TXN_STATE), txn)

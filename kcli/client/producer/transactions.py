"""A producer's transactions (KIP-98): which call may come when, and what a failure leaves to do."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum

from kcli.client.errors import DeadlineError, TransactionError
from kcli.client.network.brokers import Brokers
from kcli.client.producer.accumulator import RecordAccumulator
from kcli.client.producer.queues import ProducerIdentity
from kcli.client.producer.settings import ProducerSettings
from kcli.client.producer.transaction_requests import TransactionRequests
from kcli.client.records.reported import GroupMetadata
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError

_FENCED = (ErrorCode.PRODUCER_FENCED, ErrorCode.INVALID_PRODUCER_EPOCH)
_FATAL = (
    *_FENCED,
    ErrorCode.INVALID_PRODUCER_ID_MAPPING,
    ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
    ErrorCode.UNSUPPORTED_VERSION,
)
# The last transaction's markers are being written, which takes a moment.
_CONCURRENT_PAUSES_S = (0.001, 0.002, 0.004, 0.008)


class TransactionPhase(Enum):
    """Each value says why a call is out of turn in that state."""

    NEW = "init_transactions() must come first"
    READY = "no transaction has begun"
    OPEN = "a transaction is open"
    FLUSHING = "a commit is under way"
    # The coordinator may have the decision, so only the same call can follow.
    COMMITTING = "commit_transaction() must be repeated until its outcome is known"
    ABORTING = "abort_transaction() must be repeated until it succeeds"


class TransactionManager:
    """The user's calls come from one thread at a time, and `add_partitions` from the sender."""

    def __init__(self, settings: ProducerSettings, accumulator: RecordAccumulator) -> None:
        self.state = TransactionPhase.NEW
        # The partitions that the coordinator knows to be in this transaction.
        self.added_partitions: set[TopicPartition] = set()
        self._settings, self._accumulator = settings, accumulator
        self._brokers = Brokers(settings)
        self._coordinator = TransactionRequests(settings, self._brokers)
        self._talking = threading.Lock()
        # Whether the coordinator may have, and surely has, a transaction open for us.
        self._asked = self._confirmed = False
        self._fatal: KcliError | None = None

    @property
    def identity(self) -> ProducerIdentity:
        return self._coordinator.identity

    def initialize(self, timeout_s: float | None) -> None:
        self._expect("initialize transactions", TransactionPhase.NEW)
        with self._verdict(can_abort=False):
            self._retry(self._coordinator.new_epoch, self._deadline(timeout_s))
        self.state = TransactionPhase.READY

    def begin(self) -> None:
        self._expect("begin a transaction", TransactionPhase.READY)
        self._accumulator.budget.failure = None
        self.state = TransactionPhase.OPEN

    def admit(self) -> None:
        """Raise unless records may be sent now."""
        if (
            self.state is not TransactionPhase.OPEN
            or self._accumulator.budget.failure
            or self._fatal
        ):
            self._expect("send", TransactionPhase.OPEN)
            self._raise_failure()

    def add_partitions(self, partitions: Iterable[TopicPartition]) -> None:
        """Make one attempt to put partitions into the transaction, before they are written to."""
        if new := [partition for partition in partitions if partition not in self.added_partitions]:
            with self._talking:
                if self.state in (TransactionPhase.OPEN, TransactionPhase.FLUSHING):
                    self._open(lambda: self._coordinator.add_partitions(new))
                    self.added_partitions.update(new)

    def send_offsets(
        self, offsets: Mapping[TopicPartition, int], group: GroupMetadata, timeout_s: float | None
    ) -> None:
        self._expect("send offsets", TransactionPhase.OPEN)
        self._raise_failure()
        coordinator, deadline = self._coordinator, self._deadline(timeout_s)
        if offsets:
            with self._verdict(can_abort=True):
                self._retry(
                    lambda: self._open(lambda: coordinator.add_offsets(group.group_id)), deadline
                )
                self._retry(lambda: coordinator.commit_offsets(offsets, group), deadline)

    def commit(self, timeout_s: float | None, flush: Callable[[float], None]) -> None:
        self._expect(
            "commit", TransactionPhase.OPEN, TransactionPhase.FLUSHING, TransactionPhase.COMMITTING
        )
        deadline = self._deadline(timeout_s)
        if self.state is not TransactionPhase.COMMITTING:
            with self._accumulator.changed:
                self.state = TransactionPhase.FLUSHING
            with self._verdict(can_abort=True):
                flush(_left_s(deadline))
            self._raise_failure()
            self.state = TransactionPhase.COMMITTING
        with self._verdict(can_abort=False):
            if self._asked:
                self._retry(lambda: self._end(commit=True), deadline)
        self._finish()

    def abort(self, timeout_s: float | None) -> None:
        self._expect(
            "abort", TransactionPhase.OPEN, TransactionPhase.FLUSHING, TransactionPhase.ABORTING
        )
        accumulator, deadline = self._accumulator, self._deadline(timeout_s)
        with self._verdict(can_abort=False):
            with accumulator.changed:
                self.state = TransactionPhase.ABORTING
                accumulator.fail_all(KcliError("The record's transaction was aborted."))
                # A write that landed after the abort's marker would be left open for ever.
                if not accumulator.changed.wait_for(accumulator.is_quiet, _left_s(deadline)):
                    raise DeadlineError("A broker has not answered the transaction's last write.")
                lost_sequence = accumulator.has_gap()
            self._retry(lambda: self._end(commit=False), deadline)
            if lost_sequence:
                self._retry(self._coordinator.new_epoch, deadline)
                with accumulator.changed:
                    accumulator.adopt(self.identity)
        self._finish()

    def abandon(self, timeout_s: float) -> None:
        """Abort what is open if that is quick, so that readers need not wait for its timeout."""
        if self.state in (
            TransactionPhase.OPEN,
            TransactionPhase.FLUSHING,
            TransactionPhase.ABORTING,
        ):
            with contextlib.suppress(KcliError):
                self.abort(timeout_s)

    def close(self) -> None:
        with self._talking:
            self._brokers.close()

    def _open(self, request: Callable[[], None]) -> None:
        self._asked = True
        for pause_s in (*_CONCURRENT_PAUSES_S, None):
            try:
                request()
                break
            except KafkaError as error:
                if pause_s is None or error.code is not ErrorCode.CONCURRENT_TRANSACTIONS:
                    raise
                time.sleep(pause_s)
        self._confirmed = True

    def _end(self, *, commit: bool) -> None:
        try:
            if self._asked:
                self._coordinator.end(commit=commit)
        except KafkaError as error:
            if self._confirmed or error.code is not ErrorCode.INVALID_TXN_STATE:
                raise
        self._asked = self._confirmed = False

    def _finish(self) -> None:
        with self._accumulator.changed:
            self.added_partitions.clear()
            self.state = TransactionPhase.READY

    def _retry(self, attempt: Callable[[], None], deadline: float) -> None:
        def alone() -> None:
            with self._talking:
                attempt()

        self._brokers.retry(alone, round(_left_s(deadline), 3))

    def _deadline(self, timeout_s: float | None) -> float:
        limit_s = self._settings.max_block_ms / 1000 if timeout_s is None else timeout_s
        return time.monotonic() + limit_s

    def _expect(self, action: str, *states: TransactionPhase) -> None:
        if self._accumulator.closed is not None:
            raise self._accumulator.closed
        if self._fatal is not None:
            raise self._judge(self._fatal, can_abort=False)
        if self.state not in states:
            raise KcliError(f"Cannot {action}: {self.state.value}.")

    def _raise_failure(self) -> None:
        if (failure := self._accumulator.budget.failure) is not None:
            raise self._judge(failure, can_abort=True)

    @contextlib.contextmanager
    def _verdict(self, *, can_abort: bool) -> Iterator[None]:
        try:
            yield
        except DeadlineError as error:
            raise TransactionError(str(error), "retry", hint="Repeat the call.") from error
        except KcliError as error:
            raise self._judge(error, can_abort=can_abort) from error

    def _judge(self, cause: KcliError, *, can_abort: bool) -> TransactionError:
        code = cause.code if isinstance(cause, KafkaError) else None
        is_refused_commit = self.state is TransactionPhase.COMMITTING and (
            code is ErrorCode.TRANSACTION_ABORTABLE
        )
        if (can_abort and code not in _FATAL) or is_refused_commit:
            self._accumulator.budget.failure = cause
            if is_refused_commit:
                self.state = TransactionPhase.FLUSHING
            hint = cause.hint or "Call abort_transaction(), and do its work again."
            error = TransactionError(f"The transaction has failed. {cause}", "abort", hint=hint)
        else:
            self._fatal, message = cause, str(cause)
            if code in _FENCED:
                message = (
                    f"This producer is fenced: a newer one has its transactional.id "
                    f"({self._settings.transactional_id!r}), or a transaction outlasted "
                    f"transaction.timeout.ms ({self._settings.transaction_timeout_ms}). {cause}"
                )
            error = TransactionError(message, "close", hint=cause.hint or "Close the producer.")
        error.__cause__ = cause
        return error


def _left_s(deadline: float) -> float:
    return min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)

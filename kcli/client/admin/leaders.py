"""Requests about partitions, which go to their leaders."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from kcli.client.admin.session import AdminSession, is_transient, refusal
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError

T = TypeVar("T")

# Asks one broker, and gives each partition's error code and answer.
Ask = Callable[[int, list[TopicPartition]], Iterable[tuple[TopicPartition, int, T]]]


def ask_leaders(
    session: AdminSession, partitions: Collection[TopicPartition], ask: Ask[T], action: str
) -> tuple[dict[TopicPartition, T], dict[TopicPartition, KafkaError]]:
    """Return the answers and the failures. `action` completes "Cannot ... PARTITION".

    Leaders that move are followed. A partition that is missing or offline fails at once and alone.
    """
    answers: dict[TopicPartition, T] = {}
    failures: dict[TopicPartition, KafkaError] = {}

    def attempt() -> None:
        pending = [p for p in partitions if p not in answers and p not in failures]
        setback: KcliError | None = None
        for leader, led in by_leader(session, pending, failures).items():
            for partition, code, answer in ask(leader, led):
                if not code:
                    answers[partition] = answer
                elif is_transient(error := refusal(code, None, f"{action} {partition}")):
                    setback = error
                else:
                    failures[partition] = error
        if setback:
            raise setback

    session.retry(attempt)
    return answers, failures


def by_leader(
    session: AdminSession,
    partitions: list[TopicPartition],
    failures: dict[TopicPartition, KafkaError],
) -> dict[int, list[TopicPartition]]:
    """Group partitions by their leaders of now. Those that have none are added to `failures`."""
    batches: dict[int, list[TopicPartition]] = {}
    names = {name for name, _ in partitions}
    if names.difference(session.brokers.topics if session.reuses_leaders else ()):
        session.brokers.refresh(names)  # All: news that a broker has left drops what it led.
    for partition in partitions:
        name, index = partition
        topic = session.brokers.topics.get(name)
        if topic is None or not 0 <= index < len(topic.leaders):
            message = f"Partition {partition} does not exist"
            failures[partition] = KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
        elif (leader := topic.leaders[index]) < 0:
            message = f"Partition {partition} is offline: it {topic.no_leader(index)}"
            failures[partition] = KafkaError(ErrorCode.LEADER_NOT_AVAILABLE, message)
        else:
            batches.setdefault(leader, []).append(partition)
    return batches

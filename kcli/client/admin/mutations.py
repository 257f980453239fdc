"""Creating, growing and deleting topics, for which a controller may have a quota (KIP-599)."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from kcli.client.admin.session import AdminSession
from kcli.client.network.retry import Backoff
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.schema import Request, S

# What a change that has been made gets when it is asked for again.
_AS_IF_REPEATED = (
    ErrorCode.TOPIC_ALREADY_EXISTS,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.INVALID_PARTITIONS,
)


class TopicResult(Protocol):
    error_code: int
    error_message: str | None

    @property
    def name(self) -> str | None: ...


R = TypeVar("R", bound=TopicResult)


def mutate(
    session: AdminSession,
    names: list[str],
    request_for: Callable[[list[str]], Request[S]],
    results_of: Callable[[S], Sequence[R]],
) -> list[R]:
    """Return each topic's result. Those that a quota refused, and no others, are asked again."""
    deadline = time.monotonic() + session.settings.default_api_timeout_ms / 1000
    backoff, lost_before = Backoff(session.settings), session.answers_lost
    results: dict[str | None, R] = {}
    while True:
        response = session.ask_controller(
            request_for(names), lambda r: [result.error_code for result in results_of(r)]
        )
        results |= {result.name: result for result in results_of(response)}
        held = [r for r in results.values() if r.error_code == ErrorCode.THROTTLING_QUOTA_EXCEEDED]
        pause_s = max(getattr(response, "throttle_time_ms", 0) / 1000, backoff.next_s())
        if not held or time.monotonic() + pause_s > deadline:
            break
        time.sleep(pause_s)
        names = [result.name or "" for result in held]
    for result in held:
        result.error_message = (
            f"the cluster's quota on changes to partitions allows none for {pause_s:,.1f} s, "
            "which is past default.api.timeout.ms"
        )
    for result in results.values():
        if session.answers_lost > lost_before and result.error_code in _AS_IF_REPEATED:
            cause = (result.error_message or KafkaError(result.error_code).message).rstrip(".")
            result.error_message = (
                f"{cause}. An earlier try, whose answer was lost, may have done it"
            )
    return list(results.values())

"""Which code tells a producer that it has been fenced."""

from kcli.protocol.errors import ErrorCode


def for_version(error: ErrorCode, version: int, *, fenced_since: int) -> ErrorCode:
    is_unknown = error is ErrorCode.PRODUCER_FENCED and version < fenced_since
    return ErrorCode.INVALID_PRODUCER_EPOCH if is_unknown else error

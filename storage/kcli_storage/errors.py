"""What storage raises. Each message names its cause."""

import errno
import os


class StorageError(Exception):
    """The root of this package's exceptions."""


class CorruptBatchError(StorageError):
    """Bytes that are not a record batch: a wrong checksum, length or compressed stream."""


class DamagedLogError(CorruptBatchError):
    """A log's files no longer hold what was written to them."""


class InvalidBatchError(StorageError):
    """A well-framed batch that a log must not take."""


class BatchTooLargeError(StorageError):
    """A batch is over the size limit, as sent or once decompressed."""


class LargerThanSegmentError(StorageError):
    """A batch would not fit even in an empty segment."""


class InvalidTimestampError(StorageError):
    """A record's timestamp is too far from the broker's clock."""


class OutOfOrderSequenceError(StorageError):
    """An idempotent producer skipped a sequence number, or went back too far."""


class StaleProducerEpochError(StorageError):
    """A producer has already written with a later epoch."""


class StaleCoordinatorEpochError(StorageError):
    """A later transaction coordinator has already written a marker for the producer."""


class TransactionOpenError(StorageError):
    """A producer with an open transaction sent a batch that is not transactional."""


class OffsetOutOfRangeError(StorageError):
    """An offset is outside the log, or does not follow on from its end."""


class DiskError(StorageError):
    """The operating system refused to read or write `path`."""

    def __init__(self, action: str, path: str | os.PathLike[str], cause: OSError) -> None:
        self.path = os.fspath(path)
        self.errno = cause.errno
        reason = cause.strerror or str(cause)
        if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            reason = f"the disk is full ({reason})"
        super().__init__(f"Cannot {action} {self.path}: {reason}")


class DirectoryError(StorageError):
    """A data directory is locked, someone else's, of a newer format, or unusable."""

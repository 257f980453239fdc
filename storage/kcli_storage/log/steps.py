"""Long work on a log, cut into steps so that the log's thread can do other things between them."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

Job = Callable[[], None]
# Each step takes about a millisecond. One that yields a job has it run in another thread, and
# goes on once it has ended, with anything that it raised thrown in.
Steps = Generator[Job | None, None, T]
# Takes a file that is no longer part of a log, to delete it.
Discard = Callable[[Path], None]


def elsewhere(work: Callable[[], T]) -> Steps[T]:
    """Compute something in another thread."""
    results: list[T] = []
    yield lambda: results.append(work())
    return results[0]


def as_long_as(holds: Callable[[], bool], steps: Steps[None]) -> Steps[None]:
    """Take `steps`, but give up as soon as a condition no longer holds between two."""
    try:
        job = next(steps)
        while True:
            failure = None
            try:
                yield job
            except Exception as error:
                failure = error
            if not holds():
                return
            job = steps.throw(failure) if failure else next(steps)
    except StopIteration:
        return
    finally:
        steps.close()
